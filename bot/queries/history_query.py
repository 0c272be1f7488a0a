"""A search of the history, as people type it: words, people, and a time."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from bot.audit import words
from store.errors import NodgateError

Period = tuple[datetime, datetime | None]

_WEEKDAYS = [name.lower() for name in calendar.day_name]
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.month_name[1:])
_DAY_FORMATS = ("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%b %d %Y")
_DAYS_IN = {"d": 1, "w": 7, "m": 31}
_PLAIN_TIME = (
    r"today|yesterday|(?:this|last) (?:week|month|year)|\d{4}-\d\d(?:-\d\d)?"
    r"|(?:last|past) \d{1,3} ?(?:d|days?|w|weeks?|months?)"
    rf"|\d\d?\.\d\d?\.\d{{4}}|(?:\d\d? (?:{_MONTH})|(?:{_MONTH}) \d\d?)(?:,? \d{{4}})?"
)
# These are a time only after a word like "since": "May" is a name too, and "7d" an argument.
_OTHER_TIME = rf"(?:{_MONTH})(?: \d{{4}})?|{'|'.join(_WEEKDAYS)}|\d{{1,3}}[dw]|\d+/\d+(?:/\d+)?"
_TOKEN = re.compile(
    r"[\"“„](?P<quoted>[^\"“”]*)[\"“”]|<@(?P<user>\w+)(?:\|[^<>]*)?>"
    r"|<(?:mailto[:;]|(?=http))(?P<link>[^|<>]*)(?:\|(?P<label>[^<>]*))?>"
    r"|(?<!\S)(?:(?P<edge>since|from|after|before|until|on|in) )?(?:the )?"
    rf"(?P<time>{_PLAIN_TIME}|(?(edge)(?:{_OTHER_TIME})|(?!)))(?!\S)"
    r"|(?<!\S)(?:by|from)(?= [<@])",
    re.IGNORECASE,
)


class QueryError(NodgateError):
    """A search is not clear."""


@dataclass(frozen=True)
class Query:
    words: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    people: tuple[str, ...] = ()
    """Those who were mentioned. Their IDs are among the words too."""


def parse(text: str, *, now: datetime, zone: tzinfo) -> Query:
    """Read a search. Days are those of the zone, and what is in quotes is never a time."""
    text = " ".join(text.split())
    since = until = None
    for token in _TOKEN.finditer(text):
        if token["time"]:
            start, end = _period(token["time"].lower(), now.astimezone(zone))
            match (token["edge"] or "").lower():
                case "since" | "from":
                    since = start
                case "after":
                    since = end or start
                case "before":
                    until = start
                case "until":
                    until = end or start
                case _:
                    since, until = start, end
    found = tuple(dict.fromkeys(words.split(_TOKEN.sub(_as_words, text))))
    if text and not (found or since or until):
        raise QueryError("There is no word in that to look for. Masked values cannot be found.")
    people = (token["user"] for token in _TOKEN.finditer(text) if token["user"])
    return Query(found, since, until, tuple(dict.fromkeys(people)))


def _as_words(token: re.Match[str]) -> str:
    """What to look for in a token's place. Slack turns a typed address into a link."""
    return f" {token['quoted'] or token['user'] or token['label'] or token['link'] or ''} "


def _period(text: str, now: datetime) -> Period:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if age := re.fullmatch(r"(?:last |past )?(\d{1,3}) ?(d|w|mo)(?:ays?|eeks?|nths?)?", text):
        return now - timedelta(days=int(age[1]) * _DAYS_IN[age[2][0]]), None
    if text.startswith(("this ", "last ")):
        start, end = _around(today, text[5:])
        return (start, end) if text[:4] == "this" else _around(start - timedelta(days=1), text[5:])
    if text in _WEEKDAYS:
        return _around(today - timedelta(days=(today.weekday() - _WEEKDAYS.index(text)) % 7), "day")
    if text in ("today", "yesterday"):
        return _around(today - timedelta(days=text == "yesterday"), "day")
    return _dated(text, today)


def _dated(text: str, today: datetime) -> Period:
    """A day or a month. Without a year, it is the latest that has begun."""
    short = re.sub("([a-z]{3})[a-z]*", r"\1", text).replace(",", "")
    formats = [*((one, "day") for one in _DAY_FORMATS), ("%Y-%m", "month"), ("%b %Y", "month")]
    for year in ("", f" {today.year}", f" {today.year - 1}"):
        for format, unit in formats:
            with suppress(ValueError, OverflowError):
                start = datetime.strptime(short + year, format).replace(tzinfo=today.tzinfo)
                if start.year >= 1971 and (not year or start <= today):
                    return _around(start, unit)
    raise QueryError(
        f"I cannot tell which day {text} is. Write it like 2027-01-31, or put it in quotes to "
        "look for those words."
    )


def _around(day: datetime, unit: str) -> tuple[datetime, datetime]:
    """The day, week, month or year that a day is in."""
    if unit == "year":
        return day.replace(month=1, day=1), day.replace(year=day.year + 1, month=1, day=1)
    if unit == "month":
        return day.replace(day=1), (day.replace(day=1) + timedelta(days=31)).replace(day=1)
    start = day - timedelta(days=day.weekday() if unit == "week" else 0)
    return start, start + timedelta(days=7 if unit == "week" else 1)
