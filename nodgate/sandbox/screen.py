"""What one person's screen holds, as JSON for the page, and what each person has read."""

from collections import Counter
from dataclasses import asdict
from urllib.parse import urlsplit

from rich.emoji import Emoji
from rich.filesize import decimal

from nodgate.sandbox.blocks import PICKERS, initial_options
from nodgate.sandbox.layout import Block, Json, read_text
from nodgate.sandbox.markup import Paragraph
from nodgate.sandbox.model import Channel, File, Message, Person, View
from nodgate.sandbox.workspace import Workspace

RECENT = 100
PREVIEW_BYTES = 1000
PREVIEW_LINES = 3
IMAGE_TYPES = ("image/gif", "image/jpeg", "image/png", "image/webp")


class Screens:
    """Builds each person's screen, and remembers what they have read."""

    def __init__(self, box: Workspace) -> None:
        self._box = box
        self._seats: dict[str, int] = {}
        self._read: dict[tuple[str, str, str | None], str] = {}

    def look(self, handle: str | None, place: str | None, thread: str | None) -> Json:
        """The screen at that place, or at the nearest one that the person may see.

        Looking marks what is shown as read.
        """
        box = self._box
        people = [p for p in box.people.values() if not (p.bot or p.system or p.deleted)]
        if not people:
            return {"me": None}
        self._seats = {handle: seat for seat, handle in enumerate(box.people)}
        me = next((person for person in people if person.handle == handle), people[0])
        mine = [channel for channel in box.channels.values() if me.handle in channel.members]
        mine.append(box.channel("dm", me.handle))
        channel = mine[-1] if place == "dm" else box.channels.get((place or "").removeprefix("#"))
        channel = channel or box.channels_by_id.get(place or "")
        if channel is None or not _may_read(me, channel):
            channel, thread = mine[0], None
        if thread not in channel.by_ts and not channel.replies.get(thread or ""):
            thread = None
        shown = self._visit(me, channel, None)
        replies = self._visit(me, channel, thread) if thread else []
        if thread in channel.by_ts:
            replies.insert(0, channel.by_ts[thread])
        unread = self._unread(me)
        in_threads = Counter(message.thread_ts for message in unread)
        return {
            "me": me.handle,
            "bot": self._person(box.bot),
            "people": [self._switch(person) for person in people],
            "channels": [self._channel(me, each, unread) for each in mine],
            "channel": self._channel(me, channel, unread),
            "messages": [self._message(each, in_threads[each.ts]) for each in shown],
            "thread": thread,
            "replies": [self._message(each, 0) for each in replies],
            "status": box.statuses().get((channel.id, thread or ""), ""),
            "canStop": box.has_stop_button(channel.id, thread or ""),
            "home": self._view(box.home(me.handle)),
            "modal": self._view(box.modal(me.handle)),
        }

    def _visit(self, me: Person, channel: Channel, thread: str | None) -> list[Message]:
        posted = (channel.replies.get(thread, []) if thread else channel.top_level)[-RECENT:]
        if posted:
            self._read[me.handle, channel.id, thread] = posted[-1].ts
        private = self._box.ephemerals(me.handle)[-RECENT:]
        here = [each for each in private if (each.channel, each.thread_ts) == (channel.id, thread)]
        return sorted(posted + here, key=lambda message: message.ts)

    def _is_new(self, person: Person, message: Message) -> bool:
        mark = self._read.get((person.handle, message.channel, message.thread_ts), "")
        return message.ts > mark and not message.deleted

    def _unread(self, person: Person) -> list[Message]:
        pinged = (ping.message for ping in self._box.pings_for(person.handle)[-RECENT:])
        return [message for message in pinged if self._is_new(person, message)]

    def _person(self, person: Person) -> Json:
        seat = None if person.bot or person.system else self._seats[person.handle]
        about = {key: getattr(person, key) for key in ("handle", "name", "title", "bot")}
        return about | {"seat": seat, "isApp": person is self._box.bot}

    def _switch(self, person: Person) -> Json:
        pings = [{"channel": m.channel, "thread": m.thread_ts} for m in self._unread(person)]
        return self._person(person) | {"pings": pings}

    def _channel(self, me: Person, channel: Channel, unread: list[Message]) -> Json:
        return {
            "id": channel.id,
            "name": self._box.bot.name if channel.kind == "im" else channel.name,
            "kind": channel.kind,
            "members": [self._box.people[handle].name for handle in channel.members],
            "open": me.handle in channel.members and not channel.archived,
            "unread": any(self._is_new(me, last) for last in channel.top_level[-1:]),
            "pings": sum(message.channel == channel.id for message in unread),
        }

    def _message(self, message: Message, pings: int) -> Json:
        replies = self._box.channels_by_id[message.channel].replies.get(message.ts, [])
        repliers = {reply.user: self._person(reply.author) for reply in replies[-RECENT:]}
        return {
            "ts": message.ts,
            "author": self._person(message.author),
            "blocks": self._blocks(message.layout()),
            "private": message.only_for is not None,
            "edited": message.edited is not None,
            "reactions": [
                {"name": name, "glyph": Emoji.replace(f":{name}:")} for name in message.reactions
            ],
            "replies": len(replies),
            "repliers": list(repliers.values())[:3],
            "pings": pings,
        }

    def _view(self, view: View | None) -> Json | None:
        if view is None:
            return None
        labels = {key: _label(view.content.get(key)) for key in ("title", "submit", "close")}
        return {"id": view.id, "hash": view.hash, "blocks": self._blocks(view.layout()), **labels}

    def _blocks(self, blocks: list[Block]) -> list[Json]:
        return [
            {
                "kind": block.kind,
                "id": block.id,
                "text": _paragraphs(block.text),
                "cells": [_paragraphs(cell) for cell in block.cells],
                "buttons": [self._button(block, button) for button in block.buttons],
                "input": self._input(block.input) if block.input else None,
                "color": block.color,
                "columns": block.columns,
                "chart": [[name, [*points.items()]] for name, points in block.chart.items()],
                "children": self._blocks(block.children),
                "file": self._file(block.id) if block.kind == "file" else None,
            }
            for block in blocks
        ]

    def _file(self, id: str) -> Json | None:
        file = self._box.files.get(id)
        if file is None or file.mode in ("hidden_by_limit", "external"):
            return None
        lines = file.content[:PREVIEW_BYTES].decode(errors="ignore").splitlines()
        return {
            "size": decimal(len(file.content)),
            "image": urlsplit(file.permalink).path if file.mimetype in IMAGE_TYPES else None,
            "start": "\n".join(lines[:PREVIEW_LINES]) if is_text(file) else "",
        }

    def _text(self, text: Json | None) -> list[Json]:
        return _paragraphs(read_text(text, self._box.names)) if text else []

    def _button(self, block: Block, button: Json) -> Json:
        confirm = button.get("confirm")
        return {
            "key": button_key(block, button),
            "label": _label(button["text"]),
            "style": button.get("style"),
            "url": button.get("url"),
            "confirm": confirm
            and {
                **{key: _label(confirm[key]) for key in ("title", "confirm", "deny")},
                "text": self._text(confirm["text"]),
                "style": confirm.get("style", "primary"),
            },
        }

    def _input(self, block: Json) -> Json:
        element = block["element"]
        what = PICKERS[element["type"]][0] if element["type"] in PICKERS else "value"
        initial = element.get(f"initial_{what}", "")
        if what == "user":
            options = [
                {"value": person.id, "text": {"type": "plain_text", "text": person.name}}
                for person in self._box.people.values()
                if not (person.deleted or person.system or person.webhook)
            ]
            chosen = [option for option in options if option["value"] == initial]
            element = element | {"type": "static_select", "options": options}
            element["initial_options"] = chosen
        return {
            "type": element["type"],
            "label": _label(block["label"]),
            "hint": _label(block.get("hint")),
            "optional": block.get("optional", False),
            "placeholder": _label(element.get("placeholder")),
            "multiline": element.get("multiline", False),
            "text": initial,
            "chosen": [option["value"] for option in initial_options(element)],
            "options": [
                {
                    "value": option["value"],
                    "text": self._text(option["text"]),
                    "description": self._text(option.get("description")),
                }
                for option in element.get("options", [])
            ],
        }


def button_key(block: Block, button: Json) -> list[str]:
    """Tells a button from whichever one an update has since put in its place."""
    return [block.id, button["action_id"], button.get("value", ""), button["text"]["text"]]


def is_text(file: File) -> bool:
    return file.mimetype.startswith("text/") or file.mimetype == "application/json"


def _may_read(person: Person, channel: Channel) -> bool:
    public = channel.kind == "channel" and not (person.guest or person.external)
    return public or person.handle in channel.members


def _label(text: Json | None) -> str:
    if text is None:
        return ""
    return Emoji.replace(text["text"]) if text.get("emoji", True) else str(text["text"])


def _paragraphs(paragraphs: list[Paragraph]) -> list[Json]:
    drawn = [asdict(paragraph) for paragraph in paragraphs]
    for span in (span for paragraph in drawn for span in paragraph["spans"]):
        if span["kind"] == "emoji":
            span["text"] = Emoji.replace(span["text"])
    return drawn
