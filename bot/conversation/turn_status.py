"""Showing under a thread that its turn is running."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from bot.services import Services
from store.change import Change, Lease
from store.errors import StoreUnavailableError
from store.records.status_lines import ShowStatus
from store.records.threads import Thread


@dataclass
class TurnStatus:
    """Waits for a tick, so a turn that is over by then costs Slack no call."""

    services: Services
    lease: Lease
    thread: Thread
    ts: str
    """The message that gets 👀 where Slack refuses a status."""
    is_announced: bool = False

    async def announce(self) -> None:
        """The status is tied to the lease, so it ends however the turn does."""
        await asyncio.sleep(self.services.limits.tick.total_seconds())
        self.is_announced = True
        change = Change(urgent=self.lease.urgent)
        change.push(status_of(self.thread).evolve(turn=self.lease.token, ts=self.ts))
        with suppress(StoreUnavailableError):
            await self.services.store.commit(change)


def status_of(thread: Thread) -> ShowStatus:
    return ShowStatus(place=thread.place, thread=thread.id)
