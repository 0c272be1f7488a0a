"""What a request, or an API caller, is called."""

import re

from bot.rules.characters import visible
from store.records.notes import Public
from store.records.requests import Request
from store.text import clip

_CURRENCY_AFTER_AMOUNT = re.compile(r"(?<=\d) · (?=[A-Z]{3}(?: |$))")


def title(request: Request) -> str:
    """The preview's title, or else the verb and the first few short values."""
    if request.preview and request.preview.title:
        return clip(visible(request.preview.title), 150)
    values = [
        f"{value:,}".removesuffix(".0") if isinstance(value, float) else str(value)
        for value in request.shown.values()
        if isinstance(value, str | int | float) and not isinstance(value, bool)
    ]
    short = " · ".join([value for value in values if 0 < len(value) <= 48][:3])
    words = request.ask.tool.replace("_", " ") or "request"
    whole = words[0].upper() + words[1:] + (short and f": {_CURRENCY_AFTER_AMOUNT.sub(' ', short)}")
    return clip(visible(whole), 150)


def label(request: Request) -> Public:
    """Name a request in a sentence. One with a channel of its own keeps its values there."""
    name = visible(request.ask.tool) if request.terms.channel else title(request)
    outside = None if request.terms.show_in_shared_channels else f"Request {request.id}"
    return Public(f"“{clip(name, 80)}” ({request.id})", outside)


def caller_name(caller: str) -> str:
    """How cards and the audit trail name a token."""
    return f"{caller} (API)"
