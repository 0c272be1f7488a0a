"""A pause, as an admin types it and as others are told of it."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from bot.text.dates import TIME_OF_DAY, WEEKDAY, DateError, read_instant, read_return
from bot.text.durations import parse_duration
from store.records.notes import Note, note
from store.records.pause import Paused
from store.text import clip

_NAME = r"`?[\w*./-]+(?::[\w*./-]+)*`?"
_TOOLS = re.compile(
    rf"(?P<only>only )?(?P<names>{_NAME}(?:(?:, ?|,? and ){_NAME})*)"
    r"(?=$|:|(?(only) | (?:until|till?|for) ))",
    re.IGNORECASE,
)
_EVERYTHING = re.compile(
    r"^(?:everything|all(?: gated)?(?: tools)?)(?:$|: ?| (?=(?:until|till?|for) ))", re.IGNORECASE
)
_END = re.compile(r"(?:(?P<until>until|till?)|for) (?P<rest>.+)", re.IGNORECASE)
_BEFORE_REASON = re.compile(r"[:,;] | [-\u2013\u2014] | (?=because )")
_MISREAD = re.compile(
    r"morning|afternoon|evening|night|\b(?!sat|oct|sept)[a-z]{2,3}t$|(:\d\d|m|utc|gmt) ?[+-]\d",
    re.IGNORECASE,
)
"""A part of the day, a zone such as PST, or an offset."""


def read_tools(text: str, is_tool: Callable[[str, bool], bool]) -> tuple[tuple[str, ...], str]:
    """The tools that a text begins with, and its rest. `is_tool` is told if "only" came first.

    A reason may begin with a tool's name too. So in doubt there are none, which pauses them all.
    """
    if not (found := _TOOLS.match(text)):
        return (), text
    names = [one.strip("`") for one in re.split(r",? and |, ?", found["names"])]
    if not all(is_tool(name, bool(found["only"])) for name in names):
        return (), text
    return tuple(dict.fromkeys(names)), text[found.end() :].lstrip(": ")


def without_everything(text: str) -> str:
    """To pause "everything until 5pm" is to pause "until 5pm"."""
    return _EVERYTHING.sub("", text)


def advice(paused: Paused) -> str:
    """A template that says what was taken as the reason, though it may have meant more."""
    if paused.until:
        return ""
    said = " It lasts until $command resume."
    if needs_zone(paused.reason):
        said += " To give it an end, resume, and write it like: $command pause until 17:00: REASON"
    return said


def has_end(text: str) -> bool:
    return bool(_END.match(text))


def needs_zone(text: str) -> bool:
    return bool((found := _END.match(text)) and found["until"])


def read_end(text: str, *, now: datetime, zone: str) -> tuple[datetime | None, str]:
    """The end that a text begins with, if it can be read whole, and the reason after it."""
    if not (found := _END.match(text)):
        return None, text
    when, *reason = _BEFORE_REASON.split(found["rest"], maxsplit=1)
    words = when.split()
    for count in range(min(len(words), 6), 0, -1):
        start, rest = " ".join(words[:count]), words[count:]
        with suppress(ValueError, DateError):
            if not found["until"]:
                end = now + parse_duration(re.sub(r"(?i)^an? ", "1 ", start))
            elif rest and not re.search(r"\d(:\d\d| ?[ap]m)$", start.lower()):
                continue  # "Tomorrow evening" must not end at midnight.
            elif WEEKDAY.match(" ".join(rest).lower()):
                continue  # Nor "5pm next Friday" today.
            else:
                end = _read_time(start, now, zone)
            if end > now and not (rest and re.match(r"[A-Z]{2,4}T\b|UTC|[-+\d]", rest[0])):
                return end, ": ".join(filter(None, (" ".join(rest), *reason)))
    return None, text


def _read_time(text: str, now: datetime, zone: str) -> datetime:
    with suppress(DateError):
        return read_instant(text)
    if text.upper().endswith(" UTC"):
        text, zone = text[:-4], "UTC"
    if _MISREAD.search(text):
        raise DateError("The library would pass over a part of it.")
    if re.fullmatch(TIME_OF_DAY, text.lower()):
        with suppress(DateError):
            return read_return(text, now=now, zone=zone)
        text = f"tomorrow {text}"
    return read_return(text, now=now, zone=zone)


def notice(paused: Paused, before: str = "", after: str = "") -> Note:
    """Say who has paused what, until when and why. `before` and `after` are templates."""
    return _told(paused, before + "{who}", after)


def for_cards(paused: Paused) -> Note:
    """Without a name, which would ping the admin with each new card."""
    return _told(paused.evolve(reason=clip(paused.reason, 300)), "⏸ An admin", "")


def for_callers(paused: Paused) -> str:
    return str(_told(paused, "an admin", ""))


def _told(paused: Paused, start: str, after: str) -> Note:
    template = f"{start} has paused {'{tools}' if paused.tools else 'gated tools'}"
    template += (" until {until}." if paused.until else ".") + after
    return note(
        template + (" Reason: {reason}" if paused.reason else ""),
        who=[paused.by],
        tools=", ".join(paused.tools),
        until=paused.until or "",
        reason=paused.reason,
    )
