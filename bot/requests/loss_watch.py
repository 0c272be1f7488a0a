"""Noticing that Redis has lost writes, or may have.

A replica that lives through a restart, a failover or a restore knows: Redis counts its writes.
One that starts alone knows if Slack gives back the mark of an orderly stop (`StopMarks`).
With neither witness, and on a Redis with a new `run_id`, it must assume the worst.
Until one of them has put that in the `Loss` record, whatever loads that record waits.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import structlog

from bot.loops import alongside, repeat
from bot.policy.limits import digest
from bot.requests import pause, recovery, used_keys
from bot.requests.steps import add_step
from bot.rules.recovery import catch_up
from bot.rules.step import Step
from bot.services import Services
from store import replicas
from store.change import Change
from store.database import WriteCount
from store.errors import ConflictError, NodgateError
from store.records.events import AuditEvent
from store.records.losses import ReportLoss, StopMark
from store.records.pause import Paused
from store.records.requests import Request, Status
from store.snapshot import LOSS, PAUSE

log = structlog.get_logger()
TICKS_TO_OBJECT = 2
"""How long after a restart the other replicas have to find that a write of theirs is gone."""
ANNOUNCED_WITHIN = timedelta(seconds=3)
TO_LEAVE_MARK, TO_TAKE_MARK = timedelta(seconds=5), timedelta(seconds=20)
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
    try:
        async with alongside(repeat(watch.look_again, services.limits.tick, "store.watch_failed")):
            yield
    finally:
        store.observers.remove(watch.remember)
        try:
            await asyncio.wait_for(watch.mark_stop(), TO_LEAVE_MARK.total_seconds())
        except (NodgateError, TimeoutError) as error:
            log.warning("store.stop_not_marked", cause=str(error) or "It took too long.")


class _Watch:
    def __init__(self, services: Services) -> None:
        self._services, self._store = services, services.store
        self._intact_at = self._store.clock()
        self._steps: dict[str, Status] = {}
        """This replica's latest starts and noes, which their cards may not show yet."""
        self._pauses: tuple[Paused, ...] = ()

    def remember(self, event: AuditEvent) -> None:
        if event.request and event.event in _STEPS:
            self._steps[event.request] = _STEPS[event.event]
            if len(self._steps) > REMEMBERED:
                del self._steps[next(iter(self._steps))]
        elif event.request and event.event == "request.released":
            self._steps.pop(event.request, None)
        elif event.event == "bot.paused":  # It may be lost before the next look.
            self._pauses += (Paused.model_validate({"by": event.by, **event.details}),)

    async def look_again(self) -> None:
        with suppress(ConflictError):  # Another replica was first. The next look sees what it did.
            await self.look()

    async def look(self) -> None:
        store = self._store
        pauses, found = self._pauses, await store.load_at_once(LOSS, PAUSE)
        has_restarted = found.run != found.loss.run
        if self._pauses is pauses and not store.writes.fell_short:
            self._pauses = found.pause.pauses
        if store.writes.fell_short:
            await store.transact(self._restore_steps)
            for paused in self._pauses:
                await store.transact(partial(self._restore_pause, paused))
            await store.transact(partial(self._declare, proven=True))
            await used_keys.put_back(self._services)
            store.writes = WriteCount()
        elif mark := found.loss.stop:
            # Of replicas that start together, one asks Slack. The others wait for its verdict.
            own, hold = store.writes.key, f"hold:stop:{mark.id}"
            if await store.swap(hold, old="", new=own, keep=TO_TAKE_MARK) not in ("", own):
                return
            is_latest = await self._services.stop_marks.take(mark)
            await store.transact(partial(self._go_on_from, mark, found.run, is_latest=is_latest))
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

    async def mark_stop(self) -> None:
        """Leave the mark, if this is the last replica and knows that the data is whole."""
        store, marks = self._store, self._services.stop_marks
        if store.is_new or await replicas.live(store):
            return
        if not (admins := await self._services.admins()):
            raise NodgateError("The policy has no active admin, in whose DM to leave it.")
        mark = await marks.leave(admins[0])

        async def attempt(change: Change) -> None:
            found = await store.load(LOSS)
            if found.loss.stop:  # Of a replica that stopped at the same time.
                await marks.take(found.loss.stop)
            change.save(found.loss.evolve(stop=mark))
            change.run, change.writes = found.run, store.writes.confirmed

        await store.transact(attempt)

    async def _go_on_from(
        self, mark: StopMark, run: str, change: Change, *, is_latest: bool
    ) -> None:
        """A replica that runs takes the mark too, or a backup with it would pass for the latest."""
        store = self._store
        if (loss := (await store.load_at_once(LOSS)).loss).stop != mark:
            return
        if store.is_new and not is_latest:
            await self._declare(change, proven=False)
        else:
            change.save(loss.evolve(stop=None, run=run if store.is_new else loss.run))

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

    async def _restore_pause(self, paused: Paused, change: Change) -> None:
        found = await self._store.load(PAUSE)
        is_over = paused.until and paused.until <= found.now
        if not (is_over or any(one.includes(paused) for one in found.pause.pauses)):
            pause.begin(change, found.pause, paused, found.now)

    async def _declare(self, change: Change, *, proven: bool) -> None:
        store = self._store
        found = await store.load_at_once(LOSS)
        loss = found.loss.evolve(run=found.run, stop=None)
        if proven and loss.is_proven_for(self._intact_at):
            return  # Another replica has noticed it first.
        if proven or not found.run or loss != found.loss:
            loss = loss.evolve(after=await store.last_beat(), before=found.now)
            if proven:
                loss = recovery.proven(change, loss, found.now)
            elif loss.after:  # Otherwise this is the first start.
                loss = recovery.closed(loss)
                change.push(ReportLoss(is_certain=False))
            await recovery.queue_checks(store, change)
            change.save(loss)
