"""Lengths of time, as people write and read them."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

LONGEST = timedelta(days=3660)


class Clock(NamedTuple):
    """How much time a day and a week are worth. In working hours, that is less than usual."""

    day: timedelta
    week: timedelta


WALL_CLOCK = Clock(timedelta(days=1), timedelta(weeks=1))

_SECONDS = {
    name: seconds
    for seconds, names in (
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w wk wks week weeks"),
    )
    for name in names.split()
}
_UNEVEN = {"mo", "mon", "mos", "month", "months", "y", "yr", "yrs", "year", "years"}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]*)(?:,? (?:and )?)?", re.IGNORECASE)
_EXAMPLES = "Write it like 90m, 1h30m or 2 days."


def parse_duration(text: str, clock: Clock = WALL_CLOCK) -> timedelta:
    """Read `90m`, `1h30m`, `1.5h` or `2 days`, to the second.

    Raises ValueError, with a suggestion, for anything but one second to ten years.
    """
    text = " ".join(text.split())
    if len(text) > 60:
        raise ValueError(f'"{text[:20]}…" is not a duration. {_EXAMPLES}')
    if re.fullmatch(_NUMBER, text) and Decimal(text):
        raise ValueError(f'"{text}" has no unit. Did you mean {text}m, {text}h or {text}d?')
    if re.match(r"[-\u2212] ?[0-9.]", text):
        raise ValueError(f'"{text}" is negative. Did you mean {text[1:].strip()}?')
    if re.search(r"[0-9],[0-9]|[1-9]\.[0-9]{3}(?![0-9])(?<=00)", text):
        raise ValueError(f'"{text}" could be a fraction or thousands. Write it like 1.5h or 1500m.')
    if re.fullmatch(r"[0-9]{1,2}M", text):
        days = int(text[:-1]) * 30
        raise ValueError(f'"{text}" is ambiguous. Did you mean {text.lower()} or {days}d?')
    seconds = _add_up(text, clock)
    if seconds < 1:
        raise ValueError(f'"{text}" is too short. Give at least 1s.')
    if seconds > LONGEST.total_seconds():
        raise ValueError(f'"{text}" is over ten years. Give at most {format_duration(LONGEST)}.')
    return timedelta(seconds=round(seconds))


def _add_up(text: str, clock: Clock) -> Decimal:
    parts: dict[int, Decimal] = {}
    position = 0
    while position < len(text) or not parts:
        part = _PART.match(text, position)
        number, unit = (Decimal(part[1]), part[2].lower()) if part else (Decimal(1), "?")
        if unit in _UNEVEN:
            raise ValueError(f'"{text}": months and years vary in length. Use days, such as 30d.')
        if not unit and parts:
            raise ValueError(f'"{text}" has a number without a unit. {_EXAMPLES}')
        size = _SECONDS.get(unit) if unit or number else 1
        if not part or not size or size in parts:
            raise ValueError(f'"{text}" is not a duration. {_EXAMPLES}')
        parts[size] = number
        position = part.end()
    worth = {_SECONDS[unit]: int(span.total_seconds()) for unit, span in clock._asdict().items()}
    return sum((worth.get(size, size) * number for size, number in parts.items()), Decimal(0))


def format_duration(duration: timedelta, clock: Clock = WALL_CLOCK) -> str:
    """The largest unit and the one below it, rounded down: "1h 30m", "3d". Never below "0s"."""
    days, rest = divmod(max(timedelta(0), duration), clock.day)
    minutes, seconds = divmod(int(rest.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s")]
    while parts and not parts[0][0]:
        del parts[0]
    return " ".join(f"{count}{unit}" for count, unit in parts[:2] if count) or "0s"
