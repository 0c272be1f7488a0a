"""Dates and periods, as people type them in Slack and in the terminal."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.text.durations import parse_duration
from store.errors import NodgateError

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_MONTHS = [name.lower() for name in calendar.month_name[1:]]
MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
"""A pattern for a month's name."""
LONGEST_ABSENCE = timedelta(days=731)
_LATELY = timedelta(days=7)
"""A date without a year that passed so recently is more likely a slip than a year's absence."""
WEEKDAY = re.compile(
    r"(?:(?P<which>next|this|coming|last) )?(?:on )?"
    r"(?P<day>mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[.,]* ?(?:the )?"
)
_CLOCK = r"\d(:\d\d| ?[ap]m)"
TIME_OF_DAY = r"\d\d?(?::\d\d|(?::\d\d)? ?[ap]m)"
_HOW = "Name the day you are back, within two years, like 2027-03-15, 15 March or Monday."


class DateError(NodgateError):
    """The text is no day, or could be two. The message says what to type."""


@dataclass(frozen=True)
class Period:
    start: datetime
    unit: str = ""
    """A day, week, month or year. It is empty for an instant."""

    @classmethod
    def around(cls, day: datetime, unit: str) -> "Period":
        """The day, week, month or year that a day is in."""
        into = {"week": day.weekday(), "month": day.day - 1, "year": day.timetuple().tm_yday - 1}
        midnight = datetime.combine(day, time(), day.tzinfo)
        return cls(midnight - timedelta(days=into.get(unit, 0)), unit)

    @property
    def end(self) -> datetime | None:
        """When the next one starts."""
        longest = {"day": 1, "week": 7, "month": 31, "year": 366}.get(self.unit)
        return self.around(self.start + timedelta(longest), self.unit).start if longest else None


def read_period(text: str, *, now: datetime) -> Period:
    """Read a time to look back to, in the zone of `now`. Without a year, it is the latest begun.

    A day that is not in ISO loads dateparser, which is slow the first time. Raises DateError.
    """
    typed = " ".join(text.split())
    text = typed.lower()
    with suppress(ValueError):
        return Period(datetime.combine(date.fromisoformat(typed), time(), now.tzinfo), "day")
    with suppress(ValueError):
        instant = datetime.fromisoformat(typed.upper())
        return Period(instant.replace(tzinfo=instant.tzinfo or now.tzinfo))
    with suppress(ValueError):
        if period := _named_period(text, now):
            return period
        if not re.search(rf"{MONTH}|^\d+(/\d+|[./-]\d+[./-]\d+)$", text):
            age = re.sub(r"(?i)^(last|past) | ago$", "", typed)
            age = re.sub(r"(?i)^(?=(day|week|month)$)", "1 ", age)
            months = re.fullmatch(r"(?i)(\d{1,3}) ?months?", age)
            return Period(now - (timedelta(31 * int(months[1])) if months else parse_duration(age)))
        if day := _parse(text, now.replace(tzinfo=None), is_ahead=False):
            return Period(day.replace(tzinfo=now.tzinfo), "day" if day.time() == time() else "")
    raise DateError(
        f"I cannot tell when “{typed}” is; write it like 2027-01-31, 2027-01, "
        "2027-01-31T09:00+01:00, last month, last Wednesday or 7d."
    )


def read_instant(text: str) -> datetime:
    """Read a date and time with its offset or its zone. Raises DateError."""
    with suppress(ValueError, ZoneInfoNotFoundError, OSError):
        parts = re.fullmatch(r"([\d:.T Z+-]+?)(?: ([A-Za-z][\w/+-]+))?", " ".join(text.split()))
        if parts and bool((at := datetime.fromisoformat(parts[1])).tzinfo) != bool(parts[2]):
            return at.replace(tzinfo=at.tzinfo or ZoneInfo(parts[2])).astimezone(UTC)
    raise DateError(
        f"“{text}” is no time with a zone; write it like 2027-01-09 10:00 Europe/Berlin, or "
        "2027-01-09T09:00Z."
    )


def _named_period(text: str, now: datetime) -> Period | None:
    if text in ("today", "yesterday"):
        return Period.around(now - timedelta(days=text == "yesterday"), "day")
    if named := re.fullmatch("(this|last) (week|month|year)", text):
        this = Period.around(now, named[2])
        return this if named[1] == "this" else Period.around(this.start - timedelta(1), this.unit)
    if (named := WEEKDAY.fullmatch(text)) and named["which"] in (None, "last"):
        ago = (now.weekday() - _number_of(named["day"], WEEKDAYS)) % 7
        return Period.around(now - timedelta(days=ago or 7 * bool(named["which"])), "day")
    if named := re.fullmatch(rf"({MONTH})(?: (\d{{4}}))?", text):
        month = _number_of(named[1], _MONTHS) + 1
        text = f"{named[2] or now.year - (month > now.month)}-{month:02}"
    if named := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text):
        start = datetime(int(named[1]), int(named[2] or 1), 1, tzinfo=now.tzinfo)
        return Period(start, "month" if named[2] else "year")
    return None


def _number_of(name: str, names: list[str]) -> int:
    return [one[:3] for one in names].index(name[:3])


def read_return(text: str, *, now: datetime, zone: str) -> datetime:
    """Work out when an absence ends: as its day begins in the zone, unless a time is named.

    The first call is slow, because it loads dateparser. Raises DateError.
    """
    local = zone_named(zone)
    here = now.astimezone(local).replace(tzinfo=None)
    named = read_coming(re.sub(r"^for ", "in ", " ".join(text.lower().split())), here)
    back = named.start if named else None
    if back and back.date() == here.date() and back <= here:
        raise DateError(f"That is today. {_HOW}")
    if not (back and here < back <= here + LONGEST_ABSENCE):
        raise DateError(_HOW)
    return back.replace(tzinfo=local).astimezone(UTC)


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        return UTC


def read_coming(text: str, now: datetime) -> Period | None:
    """Read a time to come, in lower case, on a wall clock. Raises DateError if it could be two."""
    if text in ("today", "tomorrow"):
        return Period.around(now + timedelta(days=text == "tomorrow"), "day")
    if named := re.fullmatch("(this|next) (week|month)", text):
        this = Period.around(now, named[2])
        return this if named[1] == "this" else Period(this.end or now, this.unit)
    if named := re.fullmatch(r"(?:the )?(\d\d?)(?:st|nd|rd|th)", text):
        days = (Period.around(now + timedelta(ahead), "day") for ahead in range(62))
        return next((day for day in days if day.start.day == int(named[1])), None)
    if re.fullmatch(r"([01]?\d|2[0-3])\.([0-5][05]|(?!05|10)[0-5][05]\.)", text):
        raise DateError(f"“{text}” could be a time or a day. Write it like 14:10 or 14 Oct.")
    if not (found := _local_time(text, now)) or found.year == MAXYEAR:
        return None
    return Period(found, "day" if found.time() == time() and not re.search(_CLOCK, text) else "")


def _local_time(text: str, now: datetime) -> datetime | None:
    time_first = re.fullmatch(rf"((?:at )?{TIME_OF_DAY}) ({WEEKDAY.pattern})", text)
    if time_first:  # The library would take "5pm Friday" for the Friday that is past.
        text = f"{time_first[2]} {time_first[1]}"
    if not (named := WEEKDAY.match(text)) or named["which"] == "last":
        return _parse(text, now)
    weekday = _number_of(named["day"], WEEKDAYS)
    coming = now.date() + timedelta(days=(weekday - now.weekday() - 1) % 7 + 1)
    rest = text[named.end() :]
    if rest and not re.fullmatch(rf"(at )?{TIME_OF_DAY}", rest):
        back = _parse(rest, now)
        if back and back.weekday() != weekday:
            raise DateError(f"{_in_words(back)} is not a {WEEKDAYS[weekday].title()}.")
        return back
    if named["which"] == "next" and weekday > now.weekday():
        raise _either(text, coming, coming + timedelta(days=7))
    may_be_today = named["which"] == "this" or (time_first and not named["which"])
    if rest and may_be_today and weekday == now.weekday():
        coming = now.date()
    return _parse(f"{coming} {rest}", now) if rest else datetime.combine(coming, time())


def _parse(text: str, now: datetime, *, is_ahead: bool = True) -> datetime | None:
    """Read it day first and month first, and take it only if that makes no difference."""
    if re.match(r"\d{4}[./-](1[3-9]|[2-9]\d)", text):  # The library would swap month and day.
        return None
    if re.search(r"(today|tomorrow)\D*\d", text) and not re.search(_CLOCK, text):
        return None  # It would pass over the number in "tomorrow at 9".
    orders = ["YMD"] if re.match(r"\d{4}\D", text) else ["DMY", "MDY"]
    if not is_ahead and re.fullmatch(r"\d\d?\.\d\d?\.\d{4}", text):
        orders = ["DMY"]
    if re.fullmatch(r"\d\d?[./]\d\d?\.?", text):  # The library takes 15.01 for a time of day.
        text = f"{text.rstrip('.').replace('.', '/')}/"
        found = {_without_year(text + str(now.year), order, now, is_ahead) for order in orders}
    elif re.search(r"\d{4}|\d[./-]\d+[./-]\d", text):
        found = {_read(text, order, now) for order in orders}
    else:
        found = {_without_year(text, "DMY", now, is_ahead)}
    readings = sorted(one for one in found if one)
    if len(readings) > 1:
        raise _either(text.rstrip("/"), *readings)
    return readings[0] if readings else None


def _without_year(text: str, order: str, now: datetime, is_ahead: bool) -> datetime | None:
    """Read a text that names no year, as the next such day or as the latest."""
    found = _read(text, order, now)
    if not found or re.search(r"ago|last", text):
        return found
    years = int(found < now - _LATELY) if is_ahead else -int(found > now)
    names_december = (found.year, found.month) == (now.year, 12) and re.search("dec|/", text)
    if is_ahead and names_december and found.replace(year=found.year - 1) >= now - _LATELY:
        years = -1  # In the first days of January, it has only just passed.
    if years and (found.month, found.day) == (2, 29):
        return None
    return found.replace(year=found.year + years)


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
            "REQUIRE_PARTS": [] if re.search(_CLOCK, text) else ["day", "month"],
            "PARSERS": ["relative-time", "absolute-time"],
        },
    )
    try:
        found = parser.get_date_data(text)
    except (ValueError, OverflowError):
        return None
    if not found.date_obj:
        return None
    has_time = found.period == "time" or re.search(rf"hour|min|\dh\b|{_CLOCK}", text)
    return found.date_obj if has_time else datetime.combine(found.date_obj, time())


def _either(text: str, one: date, other: date) -> DateError:
    return DateError(
        f"“{text}” could be {_in_words(one)} or {_in_words(other)}. "
        f"Write it as {one:%Y-%m-%d} or {other:%Y-%m-%d}."
    )


def _in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
