"""What a request, or an API caller, is called."""

import re
from collections.abc import Iterator
from itertools import chain, repeat

from pydantic import JsonValue

from bot.text.characters import visible
from bot.text.redaction import shown_details
from store.records.asks import Arguments
from store.records.calls import Caller
from store.records.facts import Part, Why, Workspace
from store.records.notes import Public
from store.records.requests import Request
from store.records.terms import Terms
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
    values = _of_code(request) or _first_values(request.shown, 3)
    values += _first_values(shown_details(request), 2)
    values += [one.name for one in request.ask.attachments[:1]]
    rooms = chain([100], repeat(48))
    shortened = map(clip_middle, values, rooms)
    short = " · ".join(shortened).replace("\n", " ⏎ ")
    words = request.ask.tool.replace("_", " ") or "request"
    whole = words[0].upper() + words[1:] + (short and f": {_CURRENCY_AFTER_AMOUNT.sub(' ', short)}")
    return clip(visible(whole), 150)


def _of_code(request: Request) -> list[str]:
    """The command of a shell, or of a long one the parts that ask; or else a file tool's paths."""
    if not (roles := request.ask.roles):
        return []
    parts, shown = asking_parts(request), request.shown
    if command := _text(shown.get(roles.command or roles.script)):
        is_partial = parts and all(0 < len(part.text) < 100 < len(command) for part in parts)
        words = dict.fromkeys(map(part_words, parts))
        return [f"… {' … '.join(words)} …" if is_partial else command]
    place = request.ask.workspace or Workspace()
    root = (place.root or place.folder).rstrip("/")
    paths = [_text(shown.get(name)) for name in (*roles.write, *roles.read)]
    paths = [path.removeprefix(f"{root}/") if root else path for path in paths if path]
    return paths or [part.text for part in parts[:3] if roles.patch]


def asking_parts(request: Request) -> list[Part]:
    """What asks, but for the paths of a command that asks anyway. Those with a reason lead."""
    parts = request.terms.parts
    commands = [part.span for part in parts if part.how == "run"]
    own = (
        part
        for part in parts
        if part.why
        or part.how == "run"
        or not any(start <= part.span[0] < end for start, end in commands)
    )
    return sorted(own, key=lambda part: not part.why)


def only_may_apply(terms: Terms) -> bool:
    """Whether the rule whose name they bear asks only since the call is not understood.

    Of the rules that ask about one part, only the last is sure to be about it.
    """
    last = {(part.how, part.span, part.text): part for part in terms.parts}.values()
    sure = {part.rule for part in last if part.why is not Why.MAY_MATCH}
    own = [part for part in terms.parts if part.rule == terms.rule]
    return bool(own) and all(part.why for part in own) and terms.rule not in sure


def part_words(part: Part) -> str:
    return part.text if part.how == "run" else f"{part.how} {part.text}"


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
    return f"{Caller(name=caller).listed_as} (API)"
