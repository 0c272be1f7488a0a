"""A day as people type it."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,})\.?"
_YEAR = r"(?:,? (?P<year>\d{4}))?"


def start_of(text: str, *, now: datetime, zone: str) -> datetime | None:
    """When that day begins in the zone; the next such day if the text leaves it open.

    None if it is no day, or could be two, as 01/02/2027 could.
    """
    local: tzinfo
    try:
        local = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError):
        local = UTC
    try:
        day = _day(" ".join(text.lower().split()), today=now.astimezone(local).date())
        return datetime.combine(day, time(), local).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _day(text: str, *, today: date) -> date:
    if text == "tomorrow":
        return today + timedelta(days=1)
    if re.fullmatch(r"[a-z]{3,}", text):
        return today + timedelta(days=(_position(text, WEEKDAYS) - today.weekday() - 1) % 7 + 1)
    found = re.fullmatch(f"{_DAY} {_MONTH}{_YEAR}", text) or re.fullmatch(
        f"{_MONTH} {_DAY}{_YEAR}", text
    )
    if not found:
        return date.fromisoformat(text)
    month, day = _position(found["month"], _MONTHS) + 1, int(found["day"])
    passed = (month, day) <= (today.month, today.day)
    return date(int(found["year"] or today.year + passed), month, day)


def _position(start: str, names: list[str]) -> int:
    return [name.startswith(start) for name in names].index(True)
