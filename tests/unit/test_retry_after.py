"""What a Retry-After header may say."""

import time
from datetime import timedelta
from email.utils import formatdate

import pytest

from bot.text.retry_after import read_wait


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), (" 0.5 ", 0.5), ("0", 0), ("-3", 0), ("9" * 30, 86_400)]
)
def test_a_number_is_seconds_from_none_to_a_day(header, seconds):
    assert read_wait(header) == timedelta(seconds=seconds)


def test_a_date_is_the_time_until_then():
    wait = read_wait(formatdate(time.time() + 3600, usegmt=True))
    assert timedelta(minutes=50) < wait <= timedelta(hours=1)


@pytest.mark.parametrize(
    "header", ["", " ", "soon", "nan", "inf", "Mon, 1 Jan 99999999999 00:00 GMT"]
)
def test_anything_else_says_nothing(header):
    assert read_wait(header) is None
