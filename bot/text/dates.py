"""The day that someone is back, as people type it."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from store.errors import NodgateError

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
LONGEST_ABSENCE = timedelta(days=731)
_LATELY = timedelta(days=7)
"""A date without a year that passed so recently is more likely a slip than a year's absence."""
_WEEKDAY = re.compile(
    r"(?:(?P<which>next|this|coming) )?(?:on )?"
    r"(?P<day>mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[.,]* ?(?:the )?"
)
_HOW = "Name the day you are back, within two years, like 2027-03-15, 15 March or Monday."


class DateError(NodgateError):
    """The text is no day, or could be two. The message says what to type."""


def read_return(text: str, *, now: datetime, zone: str) -> datetime:
    """Work out when an absence ends: as its day begins in the zone, unless a time is named.

    The first call is slow, because it loads dateparser. Raises DateError.
    """
    local: tzinfo
    try:
        local = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError):
        local = UTC
    here = now.astimezone(local).replace(tzinfo=None)
    back = _local_time(re.sub(r"^for ", "in ", " ".join(text.lower().split())), here)
    if back.date() == here.date() and back <= here:
        raise DateError(f"That is today. {_HOW}")
    if not here < back <= here + LONGEST_ABSENCE:
        raise DateError(_HOW)
    return back.replace(tzinfo=local).astimezone(UTC)


def _local_time(text: str, now: datetime) -> datetime:
    if not (named := _WEEKDAY.match(text)):
        return _parse(text, now)
    weekday = [day[:3] for day in WEEKDAYS].index(named["day"][:3])
    coming = now.date() + timedelta(days=(weekday - now.weekday() - 1) % 7 + 1)
    rest = text[named.end() :]
    if rest and not re.fullmatch(r"(at )?\d\d?(:\d\d| ?[ap]m|:\d\d ?[ap]m)", rest):
        back = _parse(rest, now)
        if back.weekday() != weekday:
            raise DateError(f"{_in_words(back)} is not a {WEEKDAYS[weekday].title()}. {_HOW}")
        return back
    if named["which"] == "next" and weekday > now.weekday():
        raise _either(text, coming, coming + timedelta(days=7))
    return _parse(f"{coming} {rest}", now)


def _parse(text: str, now: datetime) -> datetime:
    """Read it day first and month first, and take it only if that makes no difference."""
    orders = ["YMD"] if re.match(r"\d{4}\D", text) else ["DMY", "MDY"]
    if re.fullmatch(r"\d\d?[./]\d\d?\.?", text):  # The library takes 15.01 for a time of day.
        text = f"{text.rstrip('.').replace('.', '/')}/"
        found = {_in_coming_year(text + str(now.year), order, now) for order in orders}
    elif re.search(r"\d{4}|\d[./-]\d+[./-]\d", text):
        found = {_read(text, order, now) for order in orders}
    else:
        found = {_in_coming_year(text, "DMY", now)}
    readings = sorted(one for one in found if one)
    if len(readings) > 1:
        raise _either(text.rstrip("/"), *readings)
    if not readings:
        raise DateError(_HOW)
    return readings[0]


def _in_coming_year(text: str, order: str, now: datetime) -> datetime | None:
    """Read a text that names no year."""
    found = _read(text, order, now)
    if found and found < now - _LATELY and not re.search(r"ago|last", text):
        return found.replace(year=found.year + 1) if (found.month, found.day) != (2, 29) else None
    return found


def _read(text: str, order: str, now: datetime) -> datetime | None:
    from dateparser.date import DateDataParser

    parser = DateDataParser(
        languages=["en"],
        settings={
            "RELATIVE_BASE": now,
            "DATE_ORDER": order,
            "TIMEZONE": "UTC",
            "RETURN_AS_TIMEZONE_AWARE": False,
            "RETURN_TIME_AS_PERIOD": True,
            "REQUIRE_PARTS": [] if re.search(r"\d(:\d\d| ?[ap]m)", text) else ["day", "month"],
            "PARSERS": ["relative-time", "absolute-time"],
        },
    )
    try:
        found = parser.get_date_data(text)
    except (ValueError, OverflowError):
        return None
    if not found.date_obj:
        return None
    has_time = found.period == "time" or re.search(r"hour|min|\dh\b", text)
    return found.date_obj if has_time else datetime.combine(found.date_obj, time())


def _either(text: str, one: date, other: date) -> DateError:
    return DateError(
        f"“{text}” could be {_in_words(one)} or {_in_words(other)}. "
        f"Write it as {one:%Y-%m-%d} or {other:%Y-%m-%d}."
    )


def _in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
