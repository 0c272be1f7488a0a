"""The pieces of every view. All text goes into `rich_text`, where Slack takes it literally."""

import html
import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from store.records.notes import COMMAND, Note, Part
from store.text import clip

Block = dict[str, Any]
Piece = Part | Block
"""Literal text, an instant, some people, or a finished element."""

MOST_NAMED = 6
ELEMENT_SIZE = 2800
MESSAGE_SIZE = 9500
"""Of blocks as JSON. Slack has an undocumented limit, which people have met near 11,000."""
SPOKEN_ROOM = 780
"""Of a message's top-level text. Escaping can make it five times as long, and Slack takes 4,000."""


@dataclass(frozen=True)
class Renderer:
    """What a view needs to know of the workspace."""

    url: str = ""
    command: str = COMMAND
    names: Mapping[str, str] = field(default_factory=dict)
    """These people are shown by name. Anyone else is mentioned, which pings in a new message."""

    def line(self, *pieces: Piece | Note) -> Block:
        return {"type": "rich_text_section", "elements": list(self._elements(pieces))}

    def link(self, text: str, channel: str, ts: str, thread_ts: str | None = None) -> Block:
        url = f"{self.url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"
        url += f"?thread_ts={thread_ts}&cid={channel}" if thread_ts else ""
        return {"type": "link", "url": url, "text": text}

    def message(self, note: Note, *more: Piece) -> Block:
        """A message that says one thing."""
        return message(self.as_text(*note.parts(self.command)), [rich(self.line(note, *more))])

    def as_text(self, *pieces: Piece) -> str:
        """The pieces of a line as plain text, for notifications and screen readers."""
        return "".join(map(self._plain, pieces))

    def _plain(self, part: Piece) -> str:
        if isinstance(part, dict):
            return str(part.get("text", ""))
        if isinstance(part, tuple):
            return ", ".join(self.names.get(who, "someone") for who in part[:MOST_NAMED])
        return _in_utc(part) if isinstance(part, datetime) else part

    def _elements(self, pieces: Iterable[Piece | Note]) -> Iterator[Block]:
        for piece in pieces:
            if isinstance(piece, Note):
                yield from self._elements(piece.parts(self.command))
            elif isinstance(piece, datetime):
                yield _date(piece)
            elif isinstance(piece, tuple):
                yield from self._people(piece)
            elif isinstance(piece, dict):
                yield piece
            elif piece:
                yield text(fit(piece, ELEMENT_SIZE))

    def _people(self, users: tuple[str, ...]) -> Iterator[Block]:
        if not users:
            yield text("nobody")
        for position, user in enumerate(users[:MOST_NAMED]):
            if position:
                yield text(" and " if position == len(users) - 1 else ", ")
            name = self.names.get(user)
            yield text(fit(name, 80)) if name else {"type": "user", "user_id": user}
        if len(users) > MOST_NAMED:
            yield text(f" and {len(users) - MOST_NAMED} more")


def size(value: str) -> int:
    """What a text takes of Slack's limits, however Slack may count."""
    return len(json.dumps(value)) - 2


def fit(value: str, room: int) -> str:
    """The text, cut with an ellipsis if its `size` is more than `room`."""
    if len(value) <= room and size(value) <= room:
        return value
    return head(value, room - size("…")) + "…"


def fit_ends(value: str, room: int) -> str:
    """Like `fit`, but the cut is in the middle."""
    if len(value) <= room and size(value) <= room:
        return value
    end = head(value[: -room - 1 : -1], room // 3)[::-1]
    return head(value, room - size(f"…{end}")) + f"…{end}"


def head(value: str, room: int) -> str:
    """The longest start of the text that fits."""
    value = value[: max(room, 0)]
    if size(value) <= room:
        return value
    return value[: max(bisect_right(range(len(value)), room, key=lambda n: size(value[:n])) - 1, 0)]


def text(value: str, **style: bool) -> Block:
    return {"type": "text", "text": value, **({"style": style} if style else {})}


def bold(value: str) -> Block:
    return text(value, bold=True)


def rich(*elements: Block) -> Block:
    return {"type": "rich_text", "elements": list(elements)}


def code(value: str) -> Block:
    return {"type": "rich_text_preformatted", "elements": [text(value)]}


def quote(value: str) -> Block:
    return {"type": "rich_text_quote", "elements": [text(value)]}


def plain(value: str) -> Block:
    return {"type": "plain_text", "text": value, "emoji": False}


def footer(value: str) -> Block:
    """Small print. For our own words and names from the policy, never a user's or a model's."""
    return {"type": "context", "elements": [plain(fit(value, 500))]}


def button(label: str, action: str, value: str, style: str | None = None) -> Block:
    element = {"type": "button", "text": plain(label), "action_id": action, "value": value}
    return element | ({"style": style} if style else {})


def actions(block_id: str, buttons: list[Block]) -> list[Block]:
    return [{"type": "actions", "block_id": block_id, "elements": buttons}] if buttons else []


def labelled(id: str, label: str, element: Block, *, optional: bool, hint: str = "") -> Block:
    """One input of a form."""
    block = {"type": "input", "block_id": id, "label": plain(label), "element": element}
    return block | {"optional": optional} | ({"hint": plain(hint)} if hint else {})


def message(notification: str, blocks: list[Block], *, room: int = 300) -> Block:
    """`notification` is what a phone's lock screen shows, and all that a screen reader reads."""
    safe = html.escape(clip(notification, room), quote=False)
    return {"text": safe or "…", "blocks": blocks}


def modal(title: str, blocks: list[Block]) -> Block:
    return {"type": "modal", "title": plain(title), "close": plain("Close"), "blocks": blocks}


def _in_utc(instant: datetime) -> str:
    return f"{instant:%d %b %Y, %H:%M} UTC"


def _date(instant: datetime) -> Block:
    return {
        "type": "date",
        "timestamp": int(instant.timestamp()),
        "format": "{date_short_pretty} at {time}",
        "fallback": _in_utc(instant),
    }


def chunks(text: str) -> Iterator[str]:
    """Part a text between its lines, unless one is very long."""
    start = 0
    while window := text[start : start + ELEMENT_SIZE]:
        chunk = head(window, ELEMENT_SIZE)
        if start + len(chunk) < len(text) and (end := chunk.rfind("\n")) > len(chunk) // 2:
            chunk = chunk[: end + 1]
        yield chunk
        start += len(chunk)
