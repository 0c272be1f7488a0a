"""Saying under a thread what its turn is doing."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from bot.services import Services
from bot.text.characters import visible
from store.change import Change
from store.errors import StoreUnavailableError
from store.records.base import Place
from store.records.status_lines import ShowStatus
from store.text import clip


@dataclass
class TurnStatus:
    """Shows the latest report once a tick, so a turn that is over by then costs Slack no call."""

    services: Services
    place: Place
    ts: str
    """The message that gets 👀 where Slack refuses a status line."""
    urgent: bool
    tool: str = ""

    def report(self, tool: str) -> None:
        self.tool = tool

    @asynccontextmanager
    async def showing(self) -> AsyncIterator[None]:
        """If the turn is cancelled the line stays, and whoever takes its entry next clears it."""
        done = asyncio.Event()
        task = asyncio.create_task(self._follow(done))
        try:
            yield
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            done.set()
            await asyncio.wait([task])

    async def _follow(self, done: asyncio.Event) -> None:
        shown = ""
        while not done.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), self.services.limits.tick.total_seconds())
            words = "" if done.is_set() else self._words()
            if words != shown:
                change = Change(urgent=self.urgent)
                change.push(ShowStatus(place=self.place, ts=self.ts, words=words))
                shown = words
                with suppress(StoreUnavailableError):
                    await self.services.store.commit(change)

    def _words(self) -> str:
        return f"is running {clip(visible(self.tool), 60)}…" if self.tool else "is thinking…"
