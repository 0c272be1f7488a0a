"""Stored deadlines coming due."""

import asyncio
import time
from datetime import datetime
from functools import partial

import structlog

from bot import office
from bot.desk import Desk
from bot.recording import is_finished
from bot.rules import claims, ladder
from bot.rules.step import Step
from store import audit
from store.callers import Ticket, keyed
from store.change import Change, Lease
from store.database import retrying
from store.entries import Sweep, Tick, Wake
from store.errors import StoreUnavailableError
from store.office import Away, Grant
from store.requests import HELD_SUFFIX, Batch, Request, Result, Status
from store.threads import Thread

log = structlog.get_logger()
PAGE = 100
TRIM_SECONDS = 3600


async def watch(desk: Desk) -> None:
    """Queue a tick for each timer that is due. Replicas may queue one twice; that is harmless."""
    next_trim = 0.0
    while True:
        due: list[Tick] = []
        try:
            if due := await desk.store.due_timers(PAGE):
                change = Change(urgent=False, fired=due)
                for tick in due:
                    change.push(tick)
                await desk.store.commit(change)
            if time.monotonic() >= next_trim:
                await audit.trim(
                    desk.store, before=desk.store.clock() - desk.limits.audit_retention
                )
                next_trim = time.monotonic() + TRIM_SECONDS
        except StoreUnavailableError:
            due = []  # The lane runners report it.
        except Exception:
            log.exception("timers.failed")
            due = []
        await asyncio.sleep(0 if len(due) == PAGE else desk.limits.tick.total_seconds())


async def work(desk: Desk, entry: Tick | Sweep, lease: Lease) -> None:
    async def attempt() -> None:
        change = Change(urgent=False).finish(lease)
        if isinstance(entry, Sweep):
            await _sweep(desk, change, entry)
        elif entry.table == Request.table:
            await _tick_request(desk, change, entry.id)
        else:
            await _tick_office(desk, change, entry)
        await desk.store.commit(change)

    await retrying(attempt)


async def _tick_request(desk: Desk, change: Change, id: str) -> None:
    found = await desk.store.load((Request, id))
    if not (request := found.get(Request, id)):
        return
    if await _may_retire(desk, request, found.now):
        ticket = (Ticket, keyed(request.caller, request.key))
        extras = await desk.store.load((Result, id), (Batch, id), (Batch, id + HELD_SUFFIX), ticket)
        for record in (request, *extras.records.values()):
            change.delete(record)
        return
    step = claims.lapse(Step.of(request, found.now))
    desk.record(change, await desk.inquiry().apply(lambda roster: ladder.advance(step, roster)))


async def _may_retire(desk: Desk, request: Request, now: datetime) -> bool:
    if not (is_finished(request) and request.wake_at and now >= request.wake_at):
        return False
    thread = await desk.store.get(Thread, request.thread) if request.thread else None
    return not (thread and request.id in thread.batch)


async def _tick_office(desk: Desk, change: Change, tick: Tick) -> None:
    kind = Away if tick.table == Away.table else Grant
    found = await desk.store.load((kind, tick.id))
    for record in found.records.values():
        if record.wake_at and found.now < record.wake_at:
            change.save(record)
        elif isinstance(record, Away):
            office.come_back(change, record, found.now)
        else:
            change.delete(record)


async def _sweep(desk: Desk, change: Change, sweep: Sweep) -> None:
    rows = await desk.store.page([sweep.index], start=sweep.start, count=PAGE + 1)
    if len(rows) > PAGE:
        change.returned.append(sweep.but(start=max(rows[-1][1], rows[0][1] + 1)))
    found = await desk.store.load(*((Request, id) for id, _ in rows[:PAGE]))
    inquiry = desk.inquiry()
    for request in found.all(Request):
        if request.status is Status.APPROVED and request.thread:
            change.push(Wake(thread=request.thread, request=request.id))
        elif request.status is Status.PENDING:
            step = Step.of(request.but(recheck_at=found.now), found.now)
            desk.record(change, await inquiry.apply(partial(ladder.advance, step)))
