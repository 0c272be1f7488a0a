"""One of each record and entry that format 2 stored, with every field set, as it encoded them."""

import importlib
import pkgutil
from pathlib import Path

import pytest
from pydantic import BaseModel

import store.records
from store.encoding import decode_entry, decode_record, split_entry
from store.records.base import Record

for module in pkgutil.iter_modules(store.records.__path__):
    importlib.import_module(f"store.records.{module.name}")

LINES = Path(__file__).with_name("every-kind-2.txt").read_text().splitlines()
NO_LONGER_NEEDED = {
    "Request.in_shared_channel",
    "Thread.in_shared_channel",
    "IncomingMessage.in_shared_channel",
    "StopMessage.in_shared_channel",
    "ThreadActivity.shown",
    "ShowStatus.words",
    "ShowStatus.renewal",
}


def unread(value):
    """A field that was renamed without an upgrade is kept, but nothing reads it."""
    if isinstance(value, BaseModel):
        yield from (f"{type(value).__name__}.{name}" for name in value.model_extra or ())
        value = vars(value)
    if isinstance(value, dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from unread(part)


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.partition(" {")[0])
def test_it_opens_whole(line):
    what, _, text = line.partition(" ")
    if what == "entry":
        opened = decode_entry(text)
    else:
        stored_format, table, body = split_entry(text)
        [kind] = [one for one in Record.__subclasses__() if one.table == table]
        opened = decode_record(kind, "1", stored_format, body)
    assert set(unread(opened)) <= NO_LONGER_NEEDED
