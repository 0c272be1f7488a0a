"""Noticing that Redis has lost writes, or may have.

A replica that lives through a restart, a failover or a restore knows: Redis counts its writes.
One that starts on a Redis with a new `run_id`, and finds no such witness, must assume the worst.
Until one of them has put that in the `Loss` record, whatever loads that record waits.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import structlog

from bot.policy.limits import digest
from bot.requests import recovery
from bot.requests.steps import add_step
from bot.rules.recovery import catch_up
from bot.rules.step import Step
from bot.services import Services
from store import replicas
from store.change import Change
from store.database import WriteCount
from store.errors import ConflictError, NodgateError, StoreUnavailableError
from store.records.events import AuditEvent
from store.records.requests import Request, Status
from store.snapshot import LOSS

log = structlog.get_logger()
TICKS_TO_OBJECT = 2
"""How long after a restart the other replicas have to find that a write of theirs is gone."""
ANNOUNCED_WITHIN = timedelta(seconds=3)
REMEMBERED = 1000
_STEPS = {f"request.{one}": one for one in (Status.RUNNING, Status.DENIED, Status.CANCELLED)}


@asynccontextmanager
async def watching(services: Services) -> AsyncIterator[None]:
    """Keep the `Loss` record up to date. Enter it before this replica is announced or serves."""
    store, watch = services.store, _Watch(services)
    store.is_watched = store.is_new = True
    store.observers.append(watch.remember)
    with suppress(NodgateError):  # A full Redis must not stop the start.
        await watch.look()
    task = asyncio.create_task(watch.keep_looking())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        store.observers.remove(watch.remember)


class _Watch:
    def __init__(self, services: Services) -> None:
        self._services, self._store = services, services.store
        self._intact_at = self._store.clock()
        self._steps: dict[str, Status] = {}
        """This replica's latest starts and noes, which their cards may not show yet."""

    def remember(self, event: AuditEvent) -> None:
        if event.request and event.event in _STEPS:
            self._steps[event.request] = _STEPS[event.event]
            if len(self._steps) > REMEMBERED:
                del self._steps[next(iter(self._steps))]
        elif event.request and event.event == "request.released":
            self._steps.pop(event.request, None)

    async def keep_looking(self) -> None:
        while True:
            await asyncio.sleep(self._services.limits.tick.total_seconds())
            try:
                await self.look()
            except (StoreUnavailableError, ConflictError):
                pass  # The lane runners report an outage.
            except Exception:
                log.exception("store.watch_failed")

    async def look(self) -> None:
        store = self._store
        found = await store.load_at_once(LOSS)
        has_restarted = found.run != found.loss.run
        if store.writes.fell_short:
            await store.transact(self._restore_steps)
            await store.transact(partial(self._declare, proven=True))
            store.writes = WriteCount()
        elif store.is_new and (has_restarted or not found.run) and not await self._has_witness():
            await store.transact(partial(self._declare, proven=False))
        elif found.run and has_restarted:
            await asyncio.sleep(self._services.limits.tick.total_seconds() * TICKS_TO_OBJECT)
            change = Change()
            change.save(found.loss.evolve(run=found.run))
            await store.commit(change)
        if store.is_new:
            await store.transact(self._note_key)
        store.is_new = False
        await store.beat()
        self._intact_at = found.now

    async def _note_key(self, change: Change) -> None:
        policy, found = self._services.policy, await self._store.load_at_once(LOSS)
        if (loss := found.loss.evolve(key=digest("key", policy.secret))) == found.loss:
            return
        if found.loss.key and any(limit.by for rule in policy.rules for limit in rule.limits):
            loss = loss.evolve(totals_before=found.now)
        change.save(loss)

    async def _has_witness(self) -> bool:
        """Whether another replica runs. A backup lists some too, but those give no sign of life."""
        listed = {(one.id, one.until) for one in await replicas.live(self._store)}
        with suppress(TimeoutError):
            async with asyncio.timeout(ANNOUNCED_WITHIN.total_seconds()):
                while live := await replicas.live(self._store):
                    if any((one.id, one.until) not in listed for one in live):
                        return True
                    await asyncio.sleep(0.1)
        return False

    async def _restore_steps(self, change: Change) -> None:
        steps = dict(self._steps)
        found = await self._store.load(*((Request, id) for id in steps))
        for request in found.all(Request):
            if (step := catch_up(Step.of(request, found.now), steps[request.id])).events:
                add_step(change, step)

    async def _declare(self, change: Change, *, proven: bool) -> None:
        store = self._store
        found = await store.load_at_once(LOSS)
        loss = found.loss.evolve(run=found.run)
        if proven and loss.is_proven_for(self._intact_at):
            return  # Another replica has noticed it first.
        if proven or not found.run or loss != found.loss:
            loss = loss.evolve(after=await store.last_beat(), before=found.now)
            # No card shows a total. If the last replicas left in order, their writes are all here.
            if await replicas.listed(store):
                loss = loss.evolve(totals_before=found.now)
            await recovery.queue_checks(store, change)
            change.save(recovery.proven(change, loss, found.now) if proven else loss)
