"""What a request, or an API caller, is called."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pydantic import JsonValue

from bot.rules.characters import visible
from bot.rules.redaction import shown_details
from store.records.notes import Public
from store.records.requests import Request
from store.text import clip, clip_middle

_CURRENCY_AFTER_AMOUNT = re.compile(r"(?<=\d) · (?=[A-Z]{3}(?: |$))")
_CODE = ("command", "cmd", "script", "code", "query", "sql")
"""The arguments that lead a title, wherever a model puts them."""
_COMMENT = re.compile(
    r"(?:.*[_-])?(?:description|explanation|justification|rationale|reason(?:ing)?|purpose|intent"
    r"|summary|thoughts?|why|notes?|comment)",
    re.IGNORECASE,
)
"""The arguments in which a model says what its call does. They stay out of a title."""


def title(request: Request) -> str:
    """The preview's title, or else the verb and the call's first values."""
    if request.preview and request.preview.title:
        return clip(visible(request.preview.title), 150)
    shown = request.shown
    names = sorted(shown, key=lambda name: name.lower() not in _CODE)
    values = _first_values([shown[name] for name in names if not _COMMENT.fullmatch(name)], 3)
    values += _first_values(list(shown_details(request).values()), 2)
    short = " · ".join(_shortened(value, 100 // len(values)) for value in values)
    words = request.ask.tool.replace("_", " ") or "request"
    whole = words[0].upper() + words[1:] + (short and f": {_CURRENCY_AFTER_AMOUNT.sub(' ', short)}")
    return clip(visible(whole), 150)


def _first_values(values: list[JsonValue], count: int) -> list[str]:
    """A long or nested value is never passed over, or a harmless one would take its place."""
    return list(islice(filter(None, _texts(values)), count))


def _texts(values: Iterable[JsonValue]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict):
            yield from _texts(item for name, item in value.items() if not _COMMENT.fullmatch(name))
        elif isinstance(value, list):
            yield " ".join(_texts(value))
        elif isinstance(value, float):
            yield f"{value:,}".removesuffix(".0")
        elif value is not None and not isinstance(value, bool):
            yield str(value)


def _shortened(value: str, room: int) -> str:
    return clip_middle(value, max(room, 48)).replace("\n", " ⏎ ")


def label(request: Request) -> Public:
    """Name a request in a sentence. One with a channel of its own keeps its values there."""
    name = visible(request.ask.tool) if request.terms.channel else title(request)
    outside = None if request.terms.show_in_shared_channels else f"Request {request.id}"
    return Public(f"“{clip(name, 80)}” ({request.id})", outside)


def caller_name(caller: str) -> str:
    """How cards and the audit trail name a token."""
    return f"{caller} (API)"
