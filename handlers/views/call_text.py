"""A call as text, written so that no value can hide, or pass for another argument."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from pydantic import JsonValue

from bot.policy.describers.shown import shown_facts
from bot.text.characters import look_alike_in, visible
from bot.text.charges import why_over
from bot.text.redaction import shown_details
from handlers.views.blocks import fit_ends, head, size
from store.records.facts import Facts
from store.records.requests import Request
from store.text import clip

_PLAIN_NAME = re.compile(r"[\w.\- ]+")
_CUT = " (cut)"
_BREAK = "\n  │ "
_LEAST_ROOM = 60
_OVERTAKEN = "A newer run of this step was approved: {newer}. This older one may undo it."
_INTERACTIVE = (
    "This starts an interactive shell. The agent may type anything into it later, and nobody "
    "will be asked."
)


def lines(values: Mapping[str, JsonValue]) -> list[str]:
    return [f"{_name(name)}: {_value(value)}" for name, value in values.items()]


def warning(request: Request) -> str:
    """What an approver should know first, such as that a name passes for another."""
    first = look_alike_in(request)
    warnings = [str(replace(first, name=clip(first.name, 60)))] if first else []
    if request.overtaken_by:
        warnings.insert(0, _OVERTAKEN.format(newer=request.overtaken_by))
    if (facts := facts_of(request)) and facts.is_interactive:
        warnings.append(_INTERACTIVE)
    if request.terms.action == "ask":
        warnings += map(why_over, request.terms.over)
    return "\n".join(map(visible, [*warnings, *request.ask.warning.splitlines()]))


def facts_of(request: Request) -> Facts | None:
    """Drawing a card asks several times, and a long command takes a while to parse."""
    return _facts(request.model_dump_json(exclude_defaults=True)) if request.ask.roles else None


@lru_cache(maxsize=16)
def _facts(request: str) -> Facts | None:
    return shown_facts(Request.model_validate_json(request))


def detail_lines(request: Request) -> list[str]:
    return lines(shown_details(request))


def excerpt(all_lines: list[str], room: int, *, most: int = 0) -> tuple[str, bool]:
    """The lines within `room`, and whether any is cut. Long ones give way, so short ones stay.

    Whatever is cut keeps its end, where a plan has its summary and a command its last part.
    """
    # More lines than usual, up to `most`, are shown only if none of them has to be cut.
    if len(all_lines) <= most and size(whole := "\n".join(all_lines)) <= room:
        return whole, False
    most = max(2, room // _LEAST_ROOM)
    kept = all_lines
    if len(kept) > most:
        start, end = kept[: most - most // 2], kept[-(most // 2) :]
        kept = [*start, f"… {len(kept) - most} more{_CUT}", *end]
    costs = [room if len(line) > room else size(line) + 2 for line in kept]
    left, share = room, room
    for done, cost in enumerate(sorted(costs)):
        if cost >= left // (len(costs) - done):
            share = left // (len(costs) - done)
            break
        left -= cost
    shown = [
        line if cost < share else _ends(line, share - 2)
        for line, cost in zip(kept, costs, strict=True)
    ]
    return "\n".join(shown), shown != all_lines


def _ends(line: str, room: int) -> str:
    """Cut the middle out: whole lines of a text that has them, or else characters."""
    gap = f"\n  … {line.count(_BREAK)} lines in all{_CUT}"
    start = head(line, (room - size(gap)) // 2).rpartition(_BREAK)[0]
    end = head(line[: -room - 1 : -1], room - size(start + gap))[::-1].partition(_BREAK)[2]
    if _BREAK in start and end:
        return start + gap + _BREAK + end
    return fit_ends(line, room - len(_CUT)) + _CUT


def _name(name: str) -> str:
    return visible(name) if _PLAIN_NAME.fullmatch(name) else _json(name)


def _value(value: JsonValue) -> str:
    if isinstance(value, str) and "\n" in value:
        return "".join(_BREAK + visible(line) for line in value.split("\n"))
    return _json(value)


def _json(value: JsonValue) -> str:
    return visible(json.dumps(value, ensure_ascii=False))
