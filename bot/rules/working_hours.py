"""Arithmetic on a clock that runs only in working hours.

A shift belongs to the local day on which it opens, for weekdays and holidays alike. It opens and
closes by the wall clock, so one that spans a daylight-saving change is longer or shorter.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.text.durations import WALL_CLOCK, Clock
from store.records.terms import Hours

_DAY = timedelta(days=1)


def after(start: datetime, duration: timedelta, hours: Hours | None) -> datetime:
    """The first instant at which `duration` of working time has passed since `start`."""
    start = start.astimezone(UTC)
    if hours is None or duration <= timedelta(0):
        return start + duration
    for opens, closes in _shifts(start, hours):
        if duration <= closes - opens:
            return opens + duration
        duration -= closes - opens
    raise OverflowError("These working hours never add up to that duration.")


def between(start: datetime, end: datetime, hours: Hours | None) -> timedelta:
    """The working time from `start` to `end`; negative if `end` comes first."""
    start, end = start.astimezone(UTC), end.astimezone(UTC)
    if hours is None:
        return end - start
    if end < start:
        return -between(end, start, hours)
    total = timedelta(0)
    for opens, closes in _shifts(start, hours):
        if opens >= end:
            break
        total += min(closes, end) - opens
    return total


def clock_of(hours: Hours | None) -> Clock:
    """On this clock a day is one shift, and a week is a week's shifts."""
    if hours is None:
        return WALL_CLOCK
    return Clock(shift_length(hours), shift_length(hours) * len(hours.days))


def shift_length(hours: Hours) -> timedelta:
    """By the wall clock. A shift that does not close after it opens closes on the next day."""
    length = hours.closes - hours.opens
    return length if length > timedelta(0) else length + _DAY


def _shifts(start: datetime, hours: Hours) -> Iterator[tuple[datetime, datetime]]:
    """The stretches of working time from `start` on, in UTC, in order and never overlapping."""
    zone = ZoneInfo(hours.zone)
    holidays = frozenset(hours.holidays)
    length = shift_length(hours)
    # Yesterday's shift may still be open.
    first = start.astimezone(zone).toordinal() - 1
    for ordinal in range(first, date.max.toordinal() - 3):
        day = date.fromordinal(ordinal)
        if day.weekday() not in hours.days or day in holidays:
            continue
        local = datetime.combine(day, time(), zone) + hours.opens
        opens, closes = max(start, local.astimezone(UTC)), (local + length).astimezone(UTC)
        if opens < closes:
            yield opens, closes
            start = closes
