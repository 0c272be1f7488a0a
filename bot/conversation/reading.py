"""Reading Slack for one message: its thread, once, and with a bounded patience for all of it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

import structlog

from bot.rules.listening import is_instruction, is_reset
from bot.rules.roster import LookupFailedError
from bot.services import Services
from bot.thread_reader import Message, UnreadableError
from store.records.activity import ThreadActivity, order
from store.records.messages import IncomingMessage
from store.records.threads import Thread

log = structlog.get_logger()
T = TypeVar("T")
RETRIES = 32
"""With the usual pause, they outlast one minute of Slack's rate limit."""


@dataclass
class Reading:
    services: Services
    said: IncomingMessage
    thread: Thread
    activity: ThreadActivity
    failed: bool = False
    """Slack did not show the thread."""

    def __post_init__(self) -> None:
        self.stopped = asyncio.Event()
        """Set it to end the patience."""
        self._retries = RETRIES
        self._read: list[Message] | None = None

    async def patiently(self, look_up: Callable[[], Awaitable[T]]) -> T:
        """Try again while Slack is busy or down. At last LookupFailedError is raised."""
        while True:
            try:
                return await look_up()
            except LookupFailedError:
                if not self._retries or self.stopped.is_set():
                    raise
                self._retries -= 1
                await asyncio.sleep(self.services.limits.postponement.total_seconds())

    async def copy_above(self) -> tuple[str, str] | None:
        """The request or batch under whose DM copy the message stands, if it does.

        This waits for as long as Slack fails, because such a reply must never start a turn.
        """
        said = self.said
        if not said.direct or said.ts == said.place.thread_ts or self.thread.seen_ts:
            return None
        try:
            self._read = await self._fetch()
        except UnreadableError:
            return None
        return next((each.copy_of for each in self._read if each.ts == said.place.thread_ts), None)

    async def is_still_instruction(self) -> bool:
        """Apply the rule again to the thread as Slack has it, since events come late or never."""
        said, policy = self.said, self.services.policy
        if said.addressed or policy.listen != "auto" or not said.by:
            return True
        line = Message(ts=said.given_ts, text=said.text, user=said.by).as_line()
        lines = {each.ts: each.as_line() for each in await self.unseen() if not each.ours}
        lines |= {each.ts: each for each in self.activity.lines}
        return is_instruction(line, lines.values(), self.thread, policy.listen)

    async def unseen(self) -> list[Message]:
        """What stands in the thread before the message, and the agent has not read."""
        said, seen = self.said, self._start
        if self.services.policy.context == "none" or not said.ts:
            return []
        if self._read is None:
            self._read = []
            # Nobody else writes in a DM, and nothing stands before a thread's first message.
            knows_all = said.direct and seen and not self.thread.forgetful
            if said.given_ts != said.place.thread_ts and not knows_all:
                try:
                    self._read = await self.patiently(self._fetch)
                except (LookupFailedError, UnreadableError) as error:
                    log.warning("thread.unread", thread=self.thread.id, cause=str(error))
                    self.failed = True
        found = {
            line.ts: Message(
                ts=line.ts,
                text=line.text,
                user=None if line.sender else line.author,
                app=line.author if line.sender else "",
                sender=line.sender,
            )
            for line in self.activity.lines
            if line.relayed or (not self._read and not line.taken)
        }
        found |= {each.ts: each for each in self._read}
        if not seen:  # A retired thread has not kept the place of a reset.
            ours = self.thread.status != "pending" or any(each.ours for each in self._read)
            resets = (ts for ts in found if ours and is_reset(found[ts].text))
            seen = max(resets, key=order, default="")
        return [
            found[ts]
            for ts in sorted(found, key=order)
            if order(seen) < order(ts) < order(said.given_ts)
            and ts not in (said.ts, *self.activity.deleted)
        ]

    @property
    def _start(self) -> str:
        return self.thread.reset_ts if self.thread.forgetful else self.thread.seen_ts

    async def _fetch(self) -> list[Message]:
        said = self.said
        return await self.services.threads.read(said.place, after=self._start, before=said.given_ts)
