"""The functions of conditions, made to follow the CEL specification where the library does not.

Left alone, the library reads `duration("6months")` as six minutes, counts a text's size in bytes,
gives a timestamp's hour in whatever offset the model wrote, and has its own dialect of regular
expressions. Its built-in functions cannot be overridden, so `rewritten` edits the condition to call
these. In one thing they are stricter than the specification: values of different types are not
unequal, but cannot be compared.
"""

import math
import re
from calendar import monthrange
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import partial
from string import ascii_lowercase, ascii_uppercase
from typing import Any
from zoneinfo import ZoneInfo

import re2  # type: ignore[import-untyped]
from cel import stdlib

from bot.policy.cel_tokens import COMPARING, tokens_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_NANOSECONDS = {"h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_DURATION_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ms|us|ns|h|m|s)"
_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)"
_DOUBLE = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_RE2 = re2.Options()
_RE2.log_errors = False  # It would print the pattern, which may be an argument.
_KINDS: dict[type, str] = {
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a text",
    bytes: "bytes",
    list: "a list",
    dict: "a map",
    datetime: "a timestamp",
    timedelta: "a duration",
}
_TIMESTAMP_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda at: at.year,
    "getMonth": lambda at: at.month - 1,
    "getDate": lambda at: at.day,
    "getDayOfMonth": lambda at: at.day - 1,
    "getDayOfWeek": lambda at: at.isoweekday() % 7,
    "getDaysLeftInMonth": lambda at: monthrange(at.year, at.month)[1] - at.day,
    "getDayOfYear": lambda at: at.timetuple().tm_yday - 1,
    "getHours": lambda at: at.hour,
    "getMinutes": lambda at: at.minute,
    "getSeconds": lambda at: at.second,
    "getMilliseconds": lambda at: at.microsecond // 1000,
}
_DURATION_PARTS: dict[str, Callable[[Decimal], Decimal]] = {
    "getHours": lambda seconds: seconds / 3600,
    "getMinutes": lambda seconds: seconds / 60,
    "getSeconds": lambda seconds: seconds,
    "getMilliseconds": lambda seconds: seconds % 1 * 1000,
}
GETTERS = tuple(_TIMESTAMP_PARTS)


class UnreadableError(ValueError):
    """A function cannot read its value whole. The message never quotes the value."""


def _for_duration(value: object) -> object:
    if not isinstance(value, str) or value == "0":
        return value
    text = re.sub("[\xb5\u03bc]", "u", value)
    if len(text) > 100 or not re.fullmatch(rf"[+-]?(?:{_DURATION_PART})+", text):
        raise UnreadableError("duration() reads only the units h, m, s, ms, us and ns, like 1h30m")
    parts = re.findall(_DURATION_PART, text)
    length = int(sum(Decimal(number) * _NANOSECONDS[unit] for number, unit in parts))
    if length >= 2**63:
        raise UnreadableError("duration() reads at most 292 years")
    return f"{'-' if text.startswith('-') else ''}{length}ns"


def _for_timestamp(value: object) -> object:
    try:
        if type(value) is int:
            return (_EPOCH + timedelta(seconds=value)).isoformat()
        if isinstance(value, str):
            if not re.fullmatch(_TIMESTAMP, value, re.ASCII | re.IGNORECASE):
                raise ValueError
            datetime.fromisoformat(value.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UnreadableError(
            "timestamp() reads only a date with a time and an offset, like 2027-01-31T09:00:00Z"
        ) from None
    return value


def _for_double(value: object) -> object:
    if isinstance(value, str) and not (
        re.fullmatch(_DOUBLE, value, re.ASCII) and math.isfinite(float(value))
    ):
        raise UnreadableError("double() reads only a plain, finite number, like 1200.50")
    return value


def _for_int(value: object) -> object:
    return (value - _EPOCH) // timedelta(seconds=1) if isinstance(value, datetime) else value


def _for_string(value: object) -> object:
    match value:
        case bool():
            return "true" if value else "false"
        case datetime():
            text = value.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
            return text.rstrip("0").rstrip(".") + "Z"
        case timedelta():
            return f"{_seconds(value).normalize():f}s"
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise UnreadableError("string() reads only bytes that are UTF-8") from None
    return value


def _matches(text: object, pattern: object) -> bool:
    if not (isinstance(text, str) and isinstance(pattern, str)):
        raise UnreadableError("matches() needs a text")
    try:
        return re2.search(pattern, text, _RE2) is not None
    except re2.error:
        raise UnreadableError("matches() needs a regular expression in RE2's syntax") from None


def _check_comparable(one: object, other: object) -> None:
    """Refuse values of different types: whoever runs the call may well read "true" as true."""
    if one is None or other is None:
        return
    kind, other_kind = _KINDS[type(one)], _KINDS[type(other)]
    if kind != other_kind:
        raise UnreadableError(f"it compares {kind} with {other_kind}")


def _equal(one: Any, other: Any) -> bool:
    _check_comparable(one, other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    return bool(plain_uuid(one) == plain_uuid(other))


def plain_uuid(value: object) -> object:
    """A UUID has several spellings, and whoever runs the call takes them all."""
    is_uuid = isinstance(value, str) and _UUID.fullmatch(value)
    return str(value).replace("-", "").lower() if is_uuid else value


def _is_in(value: object, among: object) -> bool:
    """Like `==` for each item, joined by `||`: an equal item outweighs one of another type."""
    if not isinstance(among, list | dict):
        raise UnreadableError("in needs a list or a map on its right")
    is_simple = not (isinstance(value, list | dict) or _UUID.fullmatch(str(value)))
    if is_simple and set(map(type, among)) == {type(value)}:
        return value in among  # The usual case, which is far quicker so.
    failure = None
    for item in among:
        try:
            if _equal(value, item):
                return True
        except UnreadableError as error:
            failure = error
    if failure:
        raise failure
    return False


def _seconds(duration: timedelta) -> Decimal:
    return Decimal(duration // timedelta(microseconds=1)) / 10**6


def _get(name: str, value: object, *zone: str) -> int:
    if isinstance(value, timedelta) and name in _DURATION_PARTS and not zone:
        return int(_DURATION_PARTS[name](_seconds(value)))
    if not isinstance(value, datetime):
        raise UnreadableError(f"{name}() needs a timestamp")
    return _TIMESTAMP_PARTS[name](value.astimezone(_zone(*zone)))


def _zone(name: str = "UTC") -> tzinfo:
    try:
        if found := re.fullmatch(r"([+-]?)([0-9]{2}):([0-5][0-9])", name):
            offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
            return timezone(-offset if found[1] == "-" else offset)
        if name == "localtime":  # It would differ from one replica to the next.
            raise KeyError
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UnreadableError("a time zone is written like Europe/Berlin or +01:00") from None


def _lower_ascii(text: str) -> str:
    """Lower the ASCII letters of a text. Unlike the library's, this refuses a list."""
    return text.translate(_LOWER)


def _sum(*items: object) -> object:
    total = stdlib.sum_(*items)
    too_large = isinstance(total, int) and not -(2**63) <= total < 2**63
    if too_large or (isinstance(total, float) and not math.isfinite(total)):
        raise UnreadableError("sum() overflows")
    return total


_PREPARED = {
    "double": _for_double,
    "duration": _for_duration,
    "int": _for_int,
    "string": _for_string,
    "timestamp": _for_timestamp,
}
"""Built-in functions whose argument first passes through one of ours."""
_REPLACED: dict[str, Callable[..., Any]] = {
    "matches": _matches,
    "size": len,
    **{name: partial(_get, name) for name in GETTERS},
}
_OPERATORS = {"==": "ours_equal", "!=": "ours_differs", "in": "ours_in"}
ADDED: dict[str, Callable[..., Any]] = {"lowerAscii": _lower_ascii, "sum": _sum}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **ADDED,
    **{f"ours_{name}": ours for name, ours in (_PREPARED | _REPLACED).items()},
    "ours_equal": _equal,
    "ours_differs": lambda one, other: not _equal(one, other),
    "ours_in": _is_in,
}
"""What a rewritten condition must be given."""


def rewritten(source: str) -> str:
    """Turn `size(x)` into `ours_size(x)`, and `duration(x)` into `duration(ours_duration(x))`."""
    tokens, closers = _with_operators_as_calls(tokens_of(source)), []
    written = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in _REPLACED and after == "(":
            written.append(f"ours_{token}")
        elif token == "(":
            written.append(f"(ours_{before}(" if before in _PREPARED else "(")
            closers.append("))" if before in _PREPARED else ")")
        else:
            written.append(closers.pop() if token == ")" else token)
    return " ".join(written)


def _with_operators_as_calls(tokens: list[str]) -> list[str]:
    """Turn `a == b` into `ours_equal(a, b)`, and likewise `!=` and `in`.

    Comparisons go from left to right, and only `&&`, `||` and `?:` bind more loosely.
    """
    written: list[str] = []
    start, is_open = 0, False  # Where the left side begins, and whether a call awaits its ")".
    outer: list[tuple[int, bool]] = []
    for token in [*tokens, ""]:
        is_edge = token in ("&&", "||", "?", ":", ",", "")
        if is_open and (is_edge or token in (")", "]", "}", "in", *COMPARING)):
            written.append(")")
            is_open = False
        if token in _OPERATORS:
            written[start:start] = [_OPERATORS[token], "("]
            token, is_open = ",", True
        written.append(token)
        if token in ("(", "[", "{"):
            outer.append((start, is_open))
            start, is_open = len(written), False
        elif token in (")", "]", "}"):
            start, is_open = outer.pop()
        elif is_edge:
            start = len(written)
    return written[:-1]
