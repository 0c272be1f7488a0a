"""The terminal and Slack take the same dates and periods."""

from datetime import UTC, datetime

import pytest

from bot.queries.figures import read_span
from bot.queries.history_query import parse
from bot.text.dates import DateError, read_return
from bot.text.pauses import read_end
from nodgate.commands.audit import parse_instant
from store.errors import NodgateError

NOW = datetime(2027, 1, 6, 15, tzinfo=UTC)  # A Wednesday.


def in_terminal(text):
    return parse_instant("--since", text, NOW)


def in_slack(text):
    return parse(f"since {text}", now=NOW, zone=UTC).since


@pytest.mark.parametrize("read", [in_terminal, in_slack])
@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("last month", "2026-12-01"),
        ("Last  Year", "2026-01-01"),
        ("this week", "2027-01-04"),
        ("2026-12", "2026-12-01"),
        ("March", "2026-03-01"),
        ("jan", "2027-01-01"),
        ("May 2025", "2025-05-01"),
        ("Wednesday", "2027-01-06"),
        ("last wednesday", "2026-12-30"),
        ("last Thursday", "2026-12-31"),
        ("30d", "2026-12-07T15:00"),
        ("1h30m", "2027-01-06T13:30"),
        ("last 2 hours", "2027-01-06T13:00"),
        ("past 2 months", "2026-11-05T15:00"),
        ("2026-12-24", "2026-12-24"),
        ("2026-12-24T09:00+01:00", "2026-12-24T08:00"),
        ("01.02.2026", "2026-02-01"),
        ("12/24/2026", "2026-12-24"),
        ("24/12", "2026-12-24"),
        ("Jan 31", "2026-01-31"),
        ("6 January", "2027-01-06"),
        ("Feb 29, 2024", "2024-02-29"),
    ],
)
def test_a_time_starts_at_the_same_instant_in_both(read, text, start):
    assert read(text) == datetime.fromisoformat(start).replace(tzinfo=UTC)


@pytest.mark.parametrize("read", [in_terminal, in_slack])
@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("01/02/2026", "could be 2 January 2026 or 1 February 2026"),
        *((text, "write it like") for text in ("2026-13", "2026-13-01", "30 Feb", "Feb 30", "3M")),
        *((text, "write it like") for text in ("32.01.2026", "2026/13/01", "2026-12-24T25:00")),
    ],
)
def test_an_unclear_time_is_refused_in_both(read, text, advice):
    with pytest.raises(NodgateError, match=advice):
        read(text)


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("Dec 1 to Dec 15", "12-01", "12-16"),
        ("from 2026-12-01 until 2026-12-15", "12-01", "12-16"),
        ("1 Dec - 15 Dec", "12-01", "12-16"),
        ("Monday to Friday", "01-04", None),
        ("from Dec 1", "12-01", None),
        ("past week", "12-30", None),
        ("2 days ago", "01-04", None),
        ("last month?", "12-01", "01-01"),
    ],
)
def test_figures_and_history_take_a_span_alike(text, start, end):
    query = parse(text, now=NOW, zone=UTC)
    for span in (read_span(text, now=NOW), (query.since, query.until)):
        assert [edge and f"{edge:%m-%d}" for edge in span] == [start, end]
    assert query.words == ()


def test_figures_take_a_year_and_no_day_for_one():
    assert [edge.year for edge in read_span("2026", now=NOW)] == [2026, 2027]
    with pytest.raises(DateError):
        read_span("dec 1-15", now=NOW)


def test_the_terminal_takes_the_ends_of_the_calendar():
    assert [in_terminal(text).year for text in ("1970-01-01", "9999-12-31")] == [1970, 9999]


@pytest.mark.parametrize("text", ["4711-03", "9999-12-31"])
def test_a_number_that_looks_like_a_date_is_not_searched_as_one(text):
    with pytest.raises(NodgateError, match="in quotes"):
        parse(text, now=NOW, zone=UTC)


@pytest.mark.parametrize("text", ["last Monday", "2027-13-01"])
def test_nobody_is_back_on_a_past_or_impossible_day(text):
    with pytest.raises(DateError, match="Name the day"):
        read_return(text, now=NOW, zone="UTC")


@pytest.mark.parametrize(
    ("text", "end"),
    [
        *((text, "01-06 17:00") for text in ("5pm this Wed", "this Wed at 5pm", "5pm Wed")),
        *((text, "01-08 17:00") for text in ("5pm Fri", "17:00 this Friday", "Fri 5pm")),
        *((text, "01-13 17:00") for text in ("5pm next Wed", "Wed 5pm")),
        ("5pm on Monday", "01-11 17:00"),
        *((text, None) for text in ("8am this Wed", "5pm next Fri", "5pm Fri bank is down")),
    ],
)
def test_a_pause_until_a_weekday_as_it_is_typed_on_wednesday_morning(text, end):
    found, reason = read_end(f"until {text}", now=NOW.replace(hour=9), zone="UTC")
    assert (found and f"{found:%m-%d %H:%M}") == end
    assert reason == ("" if end else f"until {text}")


@pytest.mark.parametrize("text", ["Dec 31", "28.12."])
def test_on_new_years_day_a_day_just_past_is_no_return_in_a_year(text):
    with pytest.raises(DateError, match="Name the day"):
        read_return(text, now=NOW.replace(day=1), zone="UTC")
