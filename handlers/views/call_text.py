"""A call as text, written so that no value can hide, or pass for another argument."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from pydantic import JsonValue

from bot.rules.characters import look_alike_in, visible
from handlers.views.blocks import fit, size
from store.records.requests import Request
from store.text import clip

_PLAIN_NAME = re.compile(r"[\w.\- ]+")
_CUT = " (cut)"
_LEAST_ROOM = 60


def lines(values: Mapping[str, JsonValue]) -> list[str]:
    return [f"{_name(name)}: {_value(value)}" for name, value in values.items()]


def warning(request: Request) -> str:
    """What an approver should know first: a name that passes for another, and the ask's warning."""
    first = look_alike_in(request)
    warnings = [str(replace(first, name=clip(first.name, 60)))] if first else []
    return "\n".join(map(visible, [*warnings, *request.ask.warning.splitlines()]))


def excerpt(all_lines: list[str], room: int) -> tuple[str, bool]:
    """The lines within `room`, and whether any is cut. Long ones give way, so short ones stay."""
    kept = all_lines[: max(1, room // _LEAST_ROOM)]
    costs = [room if len(line) > room else size(line) + 2 for line in kept]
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
    return visible(name) if _PLAIN_NAME.fullmatch(name) else _json(name)


def _value(value: JsonValue) -> str:
    if isinstance(value, str) and "\n" in value:
        return "".join(f"\n  │ {visible(line)}" for line in value.split("\n"))
    return _json(value)


def _json(value: JsonValue) -> str:
    return visible(json.dumps(value, ensure_ascii=False))
