from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.queries.history_query import QueryError, parse

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 6, 15, tzinfo=BERLIN)  # A Wednesday.


def read(text):
    query = parse(text, now=NOW, zone=BERLIN)
    times = (time and f"{time:%Y-%m-%d %H}" for time in (query.since, query.until))
    return (" ".join(query.words), *times)


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("yesterday", "2027-01-05 00", "2027-01-06 00"),
        ("since Monday", "2027-01-04 00", None),
        ("last week", "2026-12-28 00", "2027-01-04 00"),
        ("last month", "2026-12-01 00", "2027-01-01 00"),
        ("in the last 3 days", "2027-01-03 15", None),
        ("since 7d", "2026-12-30 15", None),
        ("2026-11", "2026-11-01 00", "2026-12-01 00"),
        ("in March", "2026-03-01 00", "2026-04-01 00"),
        ("on Jan 4", "2027-01-04 00", "2027-01-05 00"),
        ("from 24 December until 31.12.2026", "2026-12-24 00", "2027-01-01 00"),
        ("after 2026-12-24 before Jan 2, 2027", "2026-12-25 00", "2027-01-02 00"),
    ],
)
def test_times(text, since, until):
    assert read(f"refund {text}") == ("refund", since, until)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("May in prod 7d", "may prod 7d"),
        ('"2027-01-31" “today”', "2027 01 31 today"),
        ("by <@U1|ana> Müller", "u1 muller"),
        ("$2,400.50 10.0.0.1 v1.20", "2400.5 10 0 1 v1 20"),
        ("<http://example.com|example.com> <mailto:a@b.org|a@b.org>", "example com a b org"),
        ("退款order", "退 款 order"),
    ],
)
def test_words(text, words):
    assert read(text) == (words, None, None)


@pytest.mark.parametrize("text", ["since 01/02/2027", "2027-13-01", "on 30 Feb", "[masked]", "*"])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(QueryError):
        read(text)
