import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.rules.working_hours import after, between
from store.records.terms import Hours

HOUR = timedelta(hours=1)
EVERY_DAY = tuple(range(7))


def shift(opens, closes, days=(0, 1, 2, 3, 4), zone="Europe/Berlin", holidays=()):
    return Hours(zone=zone, days=days, opens=opens * HOUR, closes=closes * HOUR, holidays=holidays)


def berlin(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Berlin"))


@pytest.mark.parametrize(
    ("hours", "start", "length", "end"),
    [
        (shift(9, 17), "2027-01-04 10:00", 2, "2027-01-04 12:00"),
        (shift(9, 17), "2027-01-04 03:00", 8, "2027-01-04 17:00"),
        (shift(9, 17), "2027-03-26 16:00", 2, "2027-03-29 10:00"),
        (shift(9, 17, holidays=[date(2027, 3, 29)]), "2027-03-26 16:00", 2, "2027-03-30 10:00"),
        (shift(22, 6), "2027-01-09 05:00", 2, "2027-01-11 23:00"),
        (shift(22, 6, holidays=[date(2027, 1, 5)]), "2027-01-05 05:00", 2, "2027-01-06 23:00"),
        (shift(22, 6, EVERY_DAY), "2027-03-27 22:00", 8, "2027-03-28 23:00"),
        (shift(22, 6, EVERY_DAY), "2027-10-30 22:00", 9, "2027-10-31 06:00"),
        (shift(2.5, 3, EVERY_DAY), "2027-03-28 00:00", 0.25, "2027-03-29 02:45"),
        (shift(9, 17), "2027-01-04 09:00", 40 * 520, "2036-12-19 17:00"),
        (None, "2027-03-27 12:00", 24, "2027-03-28 13:00"),
    ],
)
def test_the_clock_runs_only_in_working_time(hours, start, length, end):
    found = after(berlin(start), length * HOUR, hours)
    assert (found, found.tzinfo) == (berlin(end).astimezone(UTC), UTC)
    assert between(berlin(start), found, hours) == length * HOUR
    assert between(found, berlin(start), hours) == -length * HOUR


def test_no_time_passes_at_night():
    night = berlin("2027-01-04 20:00")
    assert after(night, timedelta(0), shift(9, 17)) == night
    assert between(night, night + 12 * HOUR, shift(9, 17)) == timedelta(0)


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2027-03-28"),
        ("America/New_York", "2027-11-07"),
        ("Australia/Lord_Howe", "2027-04-04"),
        ("Asia/Kathmandu", "2027-01-01"),
    ],
)
def test_it_agrees_with_watching_the_wall_clock(zone, change):
    chance = random.Random(zone)
    step = HOUR / 4
    for _ in range(30):
        opens, closes = chance.sample(range(4, 24), 2)
        days = tuple(chance.sample(EVERY_DAY, chance.randint(1, 7)))
        holiday = date.fromisoformat(change) + timedelta(days=chance.randint(-3, 3))
        hours = shift(opens, closes, days, zone, [holiday])
        start = datetime.fromisoformat(f"{change}T00:00Z") - chance.randrange(400) * step
        worked, last = timedelta(0), start
        for tick in range(800):
            local = (start + tick * step).astimezone(ZoneInfo(zone))
            day = local.date() - timedelta(days=local.hour < opens)
            on_shift = (local.hour - opens) % 24 < (closes - opens) % 24
            if on_shift and day.weekday() in days and day != holiday:
                worked, last = worked + step, start + (tick + 1) * step
        assert between(start, start + 800 * step, hours) == worked
        assert after(start, worked, hours) == last
