"""The lane runner: leases due lanes, works off their heads, retries and parks."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

import structlog

from bot.limits import Limits
from bot.rules.roster import LookupFailedError
from bot.text.redaction import scrub
from store.change import Change, Lease
from store.database import Store
from store.encoding import decode_entry
from store.errors import (
    ConflictError,
    LeaseLostError,
    NewerFormatError,
    NodgateError,
    StoreUnavailableError,
)
from store.lanes import Lanes
from store.records.entries import Entry
from store.redis.connection import UnconfirmedError
from store.text import clip, storable

log = structlog.get_logger()
Handler = Callable[[Entry, Lease], Awaitable[None]]
"""Works off one entry, and finishes its lease in the commit that records the result."""

PARK_AFTER = 12
AT_A_TIME = 8
"""Lanes taken in one go. Few, so that in a burst the acks get their turn on the event loop."""
LONGEST_BACKOFF = timedelta(minutes=1)
SLOW_AFTER_BACKOFFS = 20
"""When work gives up its room: after 5 s, with the usual first backoff."""


class Retry(Exception):
    """Take the entry again after a pause that grows with its attempts. It is never parked."""


class Postpone(Exception):
    """Take the entry again after a delay. It has not failed, so this counts as no attempt."""

    def __init__(self, delay: timedelta) -> None:
        self.delay = delay


class Worker:
    """Runs one group's lanes. Urgent ones have room of their own, so no backlog starves them.

    Work that takes long gives up its room and goes on, so that what hangs starves nothing either.
    Work whose lease was lost is not cancelled. Its commits are refused instead.
    """

    def __init__(
        self,
        store: Store,
        group: str,
        handle: Handler,
        limits: Limits,
        entrance: asyncio.Semaphore,
        *,
        urgent: int,
        others: int,
    ) -> None:
        self._store, self._lanes = store, Lanes(store, group)
        self._handle, self._limits, self._entrance = handle, limits, entrance
        self._room = {True: urgent, False: others}
        self._active: dict[asyncio.Task[None], Lease] = {}
        self._holding_room: dict[asyncio.Task[None], asyncio.TimerHandle] = {}
        self._freed = asyncio.Event()
        self._stopping = False
        self._acquiring = asyncio.Lock()

    def start(self) -> None:
        self._taking = asyncio.create_task(self._take())
        self._renewing = asyncio.create_task(self._renew())

    async def stop(self, grace: float) -> None:
        """Take no more work, let what runs finish for a while, and hand over the rest."""
        self._stopping = True
        with suppress(TimeoutError):  # Leases that are on their way would be lost until they end.
            async with asyncio.timeout(1), self._acquiring:
                pass
        await _cancel(self._taking)
        if self._active and grace > 0:
            await asyncio.wait(self._active, timeout=grace)
        unfinished = dict(self._active)
        await _cancel(self._renewing, *unfinished)
        if unfinished:
            with suppress(StoreUnavailableError):
                await self._lanes.reschedule(list(unfinished.values()), timedelta(), "retry")

    async def _take(self) -> None:
        outage = False
        backoff = self._limits.backoff.total_seconds()
        while not self._stopping:
            try:
                if outage:
                    # Leases ran out while Redis was away. Their holders get to renew them first.
                    await self._store.probe()
                    await asyncio.sleep(backoff * 3)
                await self._take_due()
                outage = False
            except StoreUnavailableError as error:
                if not outage:
                    log.error("store.unavailable", lanes=self._lanes.group, cause=str(error))
                outage = True
                await asyncio.sleep(backoff)
            except Exception:
                log.exception("lane.failed", lanes=self._lanes.group)
                await asyncio.sleep(1)

    async def _take_due(self) -> None:
        async with self._entrance:  # Behind those who wait for an acknowledgement.
            self._freed.clear()
        room = {urgent: min(max(free, 0), AT_A_TIME) for urgent, free in self._room.items()}
        async with self._acquiring:
            leases, wait = await self._lanes.acquire(
                self._limits.lease, urgent=room[True], others=room[False]
            )
        for lease in leases:
            room[lease.urgent] -= 1
            self._begin(lease)
        if self._stopping:
            return
        if all(room.values()):
            await self._lanes.wait(wait)
        elif not any(self._room[urgent] > 0 for urgent, left in room.items() if not left):
            # More may be due, but there is no room for it.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._freed.wait(), 0.02)

    def _begin(self, lease: Lease) -> None:
        self._room[lease.urgent] -= 1
        task = asyncio.create_task(self._work(lease))
        self._active[task] = lease
        slow = (self._limits.backoff * SLOW_AFTER_BACKOFFS).total_seconds()
        self._holding_room[task] = task.get_loop().call_later(slow, self._free_room, task)
        task.add_done_callback(self._release)

    def _free_room(self, task: "asyncio.Task[None]") -> None:
        if timer := self._holding_room.pop(task, None):
            timer.cancel()
            self._room[self._active[task].urgent] += 1
            self._freed.set()

    def _release(self, task: "asyncio.Task[None]") -> None:
        self._free_room(task)
        del self._active[task]

    async def _renew(self) -> None:
        pause = usual = self._limits.lease / 4
        while True:
            await asyncio.sleep(pause.total_seconds())
            pause = usual
            try:
                if leases := list(self._active.values()):
                    await self._lanes.reschedule(leases, self._limits.lease, "renew")
            except NodgateError:
                pause = min(usual, self._limits.backoff)

    async def _work(self, lease: Lease) -> None:
        # If Redis is gone the lease runs out, which is a retry too.
        with suppress(StoreUnavailableError, LeaseLostError):
            try:
                await self._handle(decode_entry(lease.head), lease)
            except LeaseLostError:
                log.warning("lane.lost", lane=lease.lane)
            except Retry:
                await self._retry(lease)
            except Postpone as postponed:
                await self._lanes.reschedule([lease], postponed.delay, "postpone")
            except ConflictError:  # It counts, so that a post is looked for before it is repeated.
                await self._lanes.reschedule([lease], timedelta(), "retry")
            except (UnconfirmedError, LookupFailedError, NewerFormatError) as error:
                log.warning("lane.waiting", lane=lease.lane, cause=str(error))
                await self._lanes.reschedule([lease], self._limits.postponement, "postpone")
            except StoreUnavailableError as error:
                # It counts: what was under way, such as a post, may have happened.
                log.warning("lane.waiting", lane=lease.lane, cause=str(error))
                await self._retry(lease)
            except Exception as error:
                log.exception("lane.failed", lane=lease.lane, attempt=lease.attempt)
                if lease.attempt < PARK_AFTER:
                    await self._retry(lease)
                else:
                    await park(self._store, lease, f"{type(error).__name__}: {error}")

    async def _retry(self, lease: Lease) -> None:
        pause = min(self._limits.backoff * 4 ** min(lease.attempt - 1, 10), LONGEST_BACKOFF)
        await self._lanes.reschedule([lease], pause, "retry")


async def finish(store: Store, lease: Lease) -> None:
    await store.commit(Change(urgent=lease.urgent).finish(lease))


async def park(store: Store, lease: Lease, cause: str, change: Change | None = None) -> None:
    cause = clip(storable(scrub(cause)), 300)
    await store.commit((change or Change()).park(lease, cause))
    log.error("lane.parked", lane=lease.lane, cause=cause)


async def _cancel(*tasks: "asyncio.Task[None]") -> None:
    for task in tasks:
        task.cancel()
    # A tool that has started shields itself, so this does not wait for long.
    await asyncio.wait(tasks, timeout=1)
