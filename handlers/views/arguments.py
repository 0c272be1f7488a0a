"""A call as text, written so that no value can hide, or pass for another argument."""

import json
import re
import unicodedata
from collections.abc import Mapping

from pydantic import JsonValue

from handlers.views.blocks import fit, size
from store.requests import Request

_PLAIN_NAME = re.compile(r"[\w.\- ]+")
_INVISIBLE = ("Cc", "Cf", "Zl", "Zp", "Cs")
_CUT = " (cut)"
_LEAST_ROOM = 60


def visible(text: str) -> str:
    """The text with characters that draw nothing, or reorder others, spelled out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _INVISIBLE else char for char in text
    )


def title(request: Request) -> str:
    """The verb, and the first few short values."""
    if request.preview and request.preview.title:
        return fit(visible(request.preview.title), 300)
    words = request.ask.tool.replace("_", " ")
    values = [
        f"{value:,}" if isinstance(value, int | float) and abs(value) >= 10_000 else str(value)
        for value in request.shown.values()
        if isinstance(value, str | int | float) and not isinstance(value, bool)
    ]
    short = " · ".join([value for value in values if 0 < len(value) <= 48][:3])
    return fit(visible(words[:1].upper() + words[1:] + (short and f": {short}")), 300) or "Request"


def lines(values: Mapping[str, JsonValue]) -> list[str]:
    return [f"{_name(name)}: {_value(value)}" for name, value in values.items()]


def excerpt(all_lines: list[str], room: int) -> tuple[str, bool]:
    """The lines within `room`, and whether any is cut. Long ones give way, so short ones stay."""
    kept = all_lines[: max(1, room // _LEAST_ROOM)]
    costs = [min(len(line), room) if len(line) > room else size(line) + 2 for line in kept]
    left, share = room, room
    for done, cost in enumerate(sorted(costs)):
        if cost >= left // (len(costs) - done):
            share = left // (len(costs) - done)
            break
        left -= cost
    shown = [
        line if cost < share else fit(line, share - len(_CUT) - 2) + _CUT
        for line, cost in zip(kept, costs, strict=True)
    ]
    if len(kept) < len(all_lines):
        shown.append(f"… and {len(all_lines) - len(kept)} more{_CUT}")
    return "\n".join(shown), shown != all_lines


def _name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else _json(name)


def _value(value: JsonValue) -> str:
    if isinstance(value, str) and "\n" in value:
        return "".join(f"\n  │ {visible(line)}" for line in value.split("\n"))
    return _json(value)


def _json(value: JsonValue) -> str:
    return visible(json.dumps(value, ensure_ascii=False))
