"""What a press says.

A button's value is `SUBJECT:SEEN`, with `~COUNT` once there are remarks. Its block's ID is
`SURFACE:DETAIL:SUBJECT`. The detail is why a card was sent, which rows a list shows, which part of
Home or which bundle a row is in, or that a modal shows the whole call.
"""

from dataclasses import dataclass
from typing import get_args

from bot.requests.verbs import action_of
from handlers.inbound import payloads
from handlers.slack.client import Payload
from store.records.actions import Action
from store.records.base import Place
from store.records.requests import PostedCard
from store.records.screens import MODALS, Screen, ShowScreen


@dataclass(frozen=True)
class Press:
    name: str
    """The button's action ID."""
    by: str
    surface: str
    detail: str
    subject: str
    seen: str
    remark_count: int
    sent: payloads.ButtonPress

    @classmethod
    def read(cls, body: Payload) -> "Press":
        """Raises MalformedError."""
        sent = payloads.read(payloads.ButtonPress, body)
        button = sent.actions[0]
        surface, detail, subject = button.block_id.split(":")
        named, shown = button.value.split(":")
        if named != subject:
            raise payloads.MalformedError("the button's value and its block name other requests")
        seen, _, count = shown.partition("~")
        name, by = button.action_id, sent.user.id
        return cls(name, by, surface, detail, subject, seen, int(count or 0), sent)

    def action(self, verb: str) -> Action:
        return action_of(
            verb,
            by=self.by,
            subject=self.subject,
            seen=self.seen,
            remark_count=self.remark_count,
            place=self.place,
            pressed=self.copy,
            press_url=self.sent.response_url if self.copy else "",
            refresh=self.screen,
        )

    @property
    def page(self) -> int:
        """The one that a button of a modal with pages turns to."""
        return int(self.seen) if self.seen.isdecimal() else 0

    @property
    def place(self) -> Place | None:
        """Where the person is looking; None in a modal or on Home."""
        container, message = self.sent.container, self.sent.message
        if not container.channel_id:
            return None
        thread_ts = container.thread_ts or (message.thread_ts if message else None)
        # A card that has replies names itself as its thread, but they are looking at the channel.
        is_top_level = thread_ts == container.message_ts
        return Place(channel=container.channel_id, thread_ts=None if is_top_level else thread_ts)

    @property
    def copy(self) -> PostedCard | None:
        """The card or summary that was pressed."""
        place, ts = self.place, self.sent.container.message_ts
        is_posted = ts and not self.sent.container.is_ephemeral
        if not (place and is_posted and self.surface in ("card", "batch")):
            return None
        reader = self.by if self.detail else None
        return PostedCard(**dict(place), ts=ts, reader=reader, why=self.detail)

    @property
    def screen(self) -> ShowScreen | None:
        """How to draw again, with every row in its place, the list or modal that was pressed."""
        if self.surface not in get_args(Screen):
            return None
        show, detail = ShowScreen(user=self.by, what=self.surface, replace=True), self.detail
        if self.surface == "home":
            return show.evolve(section=detail)
        if self.surface in MODALS:
            subject = detail if self.surface == "bundle" else self.subject
            return show.evolve(section=subject, subject=subject, view=self.sent.container.view_id)
        kept, paged = list(filter(None, detail.split(","))), detail.endswith(",")
        return show.evolve(subject=self.subject, url=self.sent.response_url, kept=kept, paged=paged)
