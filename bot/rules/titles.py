"""What a request, or an API caller, is called."""

import re
from collections.abc import Iterator
from itertools import chain, repeat

from pydantic import JsonValue

from bot.text.characters import visible
from bot.text.redaction import shown_details
from store.records.asks import Arguments
from store.records.notes import Public
from store.records.requests import Request
from store.text import clip, clip_middle

_CURRENCY_AFTER_AMOUNT = re.compile(r"(?<=\d) · (?=[A-Z]{3}(?: |$))")
_CODE = re.compile(r"command|cmd|(?<!de)script|query|sql|^code$", re.IGNORECASE)
"""The arguments that lead a title, wherever a model puts them."""
_COMMENT = re.compile(
    r"(?:description|explanation|justification|rationale|reason(?:ing)?|purpose|intent|summary"
    r"|thoughts?|why|notes?|comment)$",
    re.IGNORECASE,
)
"""The arguments in which a model says what its call does. They stay out of a title."""


def title(request: Request) -> str:
    """The preview's title, or else the verb and the call's first values."""
    if request.ruling.preview and request.ruling.preview.title:
        return clip(visible(request.ruling.preview.title), 150)
    values = _first_values(request.shown, 3) + _first_values(shown_details(request), 2)
    rooms = chain([100], repeat(48))
    shortened = map(clip_middle, values, rooms)
    short = " · ".join(shortened).replace("\n", " ⏎ ")
    words = request.ask.tool.replace("_", " ") or "request"
    whole = words[0].upper() + words[1:] + (short and f": {_CURRENCY_AFTER_AMOUNT.sub(' ', short)}")
    return clip(visible(whole), 150)


def _first_values(arguments: Arguments, count: int) -> list[str]:
    """Pick values for a title. None is passed over for its length, or a harmless one would lead.

    Beside other values a sentence gets its name, so that it cannot pass for the call.
    """
    found = [(name, text) for name, text in _leaves(arguments) if text]
    chosen = sorted(found, key=lambda leaf: not _CODE.search(leaf[0]))[:count]
    return [
        f"{name}: {text}" if len(chosen) > 1 and _is_sentence(name, text) else text
        for name, text in chosen
    ]


def _is_sentence(name: str, text: str) -> bool:
    return text.count(" ") > 2 and not _CODE.search(name)


def _leaves(arguments: Arguments) -> Iterator[tuple[str, str]]:
    for name, value in arguments.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif not _COMMENT.search(name):
            yield name, _text(value)


def _text(value: JsonValue) -> str:
    if isinstance(value, dict):
        return " ".join(text for _, text in _leaves(value))
    if isinstance(value, list):
        return " ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:,}".removesuffix(".0")
    return "" if value is None or isinstance(value, bool) else str(value)


def label(request: Request) -> Public:
    """Name a request in a sentence. One with a channel of its own keeps its values there."""
    name = visible(request.ask.tool) if request.terms.channel else title(request)
    outside = None if request.terms.show_in_shared_channels else f"Request {request.id}"
    return Public(f"“{clip(name, 80)}” ({request.id})", outside)


def caller_name(caller: str) -> str:
    """How cards and the audit trail name a token."""
    return f"{caller} (API)"
