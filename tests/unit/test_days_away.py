"""Which days some words name, and when they leave a doubt."""

import re
from datetime import datetime

import pytest

from bot.text.days_away import read_days
from tests.support.world import ROOT

NOW = datetime.fromisoformat("2027-01-06T15:00")  # A Wednesday.


def read(text):
    days = read_days(text, NOW)
    ends = (
        f"{at:%m-%d %H:%M}".removesuffix(" 00:00") if at else "" for at in (days.start, days.end)
    )
    return "..".join(ends), days.doubt


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("tomorrow", "01-07..01-08"),
        ("on Friday", "01-08..01-09"),
        ("next week", "01-11..01-18"),
        ("for next month", "02-01..03-01"),
        ("today", "..01-07"),
        ("this Wednesday", "..01-07"),
        ("this week", "..01-11"),
        ("on the 5th", "02-05..02-06"),
        ("Mon, Jan 11.", "01-11..01-12"),
        ("from Jan 11 to Jan 15", "01-11..01-16"),
        ("Jan 11-15", "01-11..01-16"),
        ("11th \u2013 15th of January", "01-11..01-16"),
        ("13.01.-15.01.", "01-13..01-16"),
        ("Mon-Fri", "01-11..01-16"),
        ("from Jan 4 through Friday", "..01-09"),
        ("from Monday for 3 days", "01-11..01-14"),
        ("tomorrow 9am to 3pm", "01-07 09:00..01-07 15:00"),
        ("from 2027-01-11 12:00 to 2027-01-15 00:00", "01-11 12:00..01-15"),
        ("Friday, back on Tuesday", "01-08..01-12"),
        ("Jan 11\u201415", "01-11..01-16"),
        ("13.05.-14.05.", "05-13..05-15"),
        ("until 15.01.2027.", "..01-15"),
        ("until Monday,", "..01-11"),
        ("until Wednesday", "..01-13"),
        ("until the 15th", "..01-15"),
        ("until next week", "..01-11"),
        ("till tomorrow 3pm", "..01-07 15:00"),
        ("for a week", "..01-13"),
        ("until for 2 hours", "..01-06 17:00"),
        ("back in two weeks", "..01-20"),
    ],
)
def test_what_is_certain(text, days):
    assert read(text) == (days, "")


@pytest.mark.parametrize(
    ("text", "days", "doubt"),
    [
        ("tomorrow for the dentist", "01-07..01-08", "did not understand"),
        ("Friday and Monday", "01-08..01-12", "did not understand"),
        ("until Monday, ask Bob", "..01-11", "did not understand"),
        ("the day after tomorrow", "01-07..01-08", "did not understand"),
        ("after Jan 11", "01-11..01-12", "did not understand"),
        ("until 3pm CET", "..", "did not understand"),
        ("in 2 weeks", "..", "did not understand"),
        ("from Jan 11 until Jan 15", "01-11..01-16", "still away"),
        ("tomorrow 2-4pm", "01-07..01-08", "did not understand"),
        ("until tomorrow at 9", "..01-07", "did not understand"),
        ("until 9.30", "..", "a time or a day"),
        ("until 9.30.", "..", "a time or a day"),
        ("until 16.10", "..", "a time or a day"),
        ("from Monday", "01-11..", "last day"),
        ("Wednesday", "01-13..01-14", "could be today"),
        ("next Friday", "01-08..01-09", "could be 8 January 2027 or 15 January"),
        ("until 01/02/2027", "..", "could be 2 January 2027 or 1 February"),
        ("Jan 25 to Jan 11", "01-25..", "before it begins"),
        ("until 2001-01-01", "..", "before now"),
        ("9999-12-31", "..", "did not understand"),
        ("for 900 weeks", "..", "two years"),
    ],
)
def test_what_leaves_a_doubt_keeps_what_was_understood(text, days, doubt):
    found, said = read(text)
    assert found == days
    assert doubt in said


def test_each_example_in_the_manual_is_certain():
    page = (ROOT / "docs/reference/in-slack.md").read_text()
    table = page.partition("| You are away |")[2].split("\n\n")[0]
    examples = re.findall("`(.+?)`", table)
    assert len(examples) > 10
    assert [text for text in examples if read(text)[1]] == []


@pytest.mark.parametrize("today", ["2026-12-31T15:00", "2027-01-01T15:00"])
@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("Dec 30 to Jan 4", "2027-01-05T00:00"),
        ("until 5pm Monday", "2027-01-04T17:00"),
        ("until Dec 20", "2027-12-20T00:00"),
    ],
)
def test_days_around_new_year(today, text, end):
    days = read_days(text, datetime.fromisoformat(today))
    assert (days.start, days.end, days.doubt) == (None, datetime.fromisoformat(end), "")
