"""A text file that the model made is masked, in whatever encoding it was saved."""

import pytest

from bot.conversation.replies import _upload
from bot.runner import File

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def sent(data):
    return _upload(File("keys.csv", "text/csv", data), ("hunter2hunter2",)).content


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked(encoding):
    assert sent("Zoë;hunter2hunter2".encode(encoding)).decode("utf-8-sig") == "Zoë;[masked]"


@pytest.mark.parametrize("data", [*("Zoë;5".encode(e) for e in ENCODINGS), b"\x89PNG\0\xff"])
def test_any_other_file_is_sent_as_it_is(data):
    assert sent(data) == data
