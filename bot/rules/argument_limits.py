"""What the arguments of any call must be, whether a model or an API caller makes it."""

import json
import math
from collections.abc import Mapping
from typing import Any

from bot.runner import InvalidArgumentsError
from store.text import storable

MAX_BYTES = 256_000
MAX_DEPTH = 32
_NESTED = (dict, list, tuple, set, frozenset, Mapping)


def invalid(problem: str) -> InvalidArgumentsError:
    return InvalidArgumentsError({"arguments": problem})


def check(value: object, depth: int = 1) -> None:
    """Raises InvalidArgumentsError for a value that could not be stored and shown as it is."""
    if isinstance(value, str):
        if storable(value) != value:
            raise invalid("the text is not valid Unicode")
    elif isinstance(value, float) and not math.isfinite(value):
        raise invalid("NaN and Infinity are not allowed")
    elif isinstance(value, _NESTED):
        if depth > MAX_DEPTH:
            raise invalid(f"nested deeper than {MAX_DEPTH} levels")
        for item in (*value, *value.values()) if isinstance(value, Mapping) else value:
            check(item, depth + 1)


def is_oversize(raw: str | Mapping[str, Any]) -> bool:
    text = raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False, default=str)
    return len(storable(text).encode()) > MAX_BYTES


def parse(raw: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """A call's arguments as they were sent. Raises InvalidArgumentsError."""
    try:
        value = json.loads(raw or "{}") if isinstance(raw, str) else dict(raw or {})
    except RecursionError:
        raise invalid(f"nested deeper than {MAX_DEPTH} levels") from None
    except ValueError:
        raise invalid("not valid JSON; they may have been cut off") from None
    if not isinstance(value, dict):
        raise invalid("not a JSON object")
    check(value)
    if is_oversize(raw if isinstance(raw, str) else value):
        raise invalid(f"larger than {MAX_BYTES // 1000} kB")
    return value
