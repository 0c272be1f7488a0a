"""Stored deadlines coming due."""

from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from functools import partial

from bot.requests import absences, pause, posted_cards, totals
from bot.requests.on_call import ask_again
from bot.requests.steps import add_step, is_finished, queue_update
from bot.rules import claims, escalation, waiting
from bot.rules.step import Step
from bot.services import Services
from store.change import Change, Lease
from store.database import Store
from store.errors import NewerFormatError
from store.records.absences import Absence
from store.records.activity import ThreadActivity
from store.records.api import RequestKey, keyed
from store.records.attachments import AttachedTexts
from store.records.base import Record
from store.records.batches import HELD_SUFFIX, Batch
from store.records.entries import RecheckIndex, ResumeThread, TimerDue
from store.records.floods import Flood
from store.records.grants import Grant
from store.records.logins import Login
from store.records.outbox import UpdateCards
from store.records.pause import Pause
from store.records.requests import Request, Result, Status
from store.records.screens import OpenScreen
from store.records.series import Series
from store.records.status_lines import StatusLine
from store.records.threads import Thread
from store.records.totals import GiveBack, Total
from store.records.vetoes import PendingVeto
from store.snapshot import PAUSE

PAGE = 100
_EXPIRING: dict[str, type[Record]] = {
    kind.table: kind for kind in (Absence, Flood, Grant, Login, OpenScreen, Series, ThreadActivity)
}
"""The records that end, or move on, when their timer is due."""


async def queue_due(store: Store) -> bool:
    """Queue a tick for each timer that is due. Replicas may queue one twice; that is harmless."""
    if due := await store.due_timers(PAGE):
        change = Change(urgent=False, fired=due)
        for tick in due:
            change.push(tick)
        await store.commit(change)
    return len(due) == PAGE


async def work(services: Services, entry: TimerDue | RecheckIndex | GiveBack, lease: Lease) -> None:
    if isinstance(entry, TimerDue) and entry.table == Request.table:
        # A rung may open now, or a reminder go out, and must reach whoever is on call now.
        for request in await services.store.get_many(Request, [entry.id]):
            await ask_again(services, request, timedelta())

    async def attempt(change: Change) -> None:
        change.finish(lease)
        if isinstance(entry, RecheckIndex):
            await _sweep(services, change, entry)
        elif isinstance(entry, GiveBack):
            await totals.give_back(services.store, change, entry)
        elif entry.table == Total.table:
            await totals.tick(services.store, change, entry.id)
        elif entry.table == Pause.table:
            await pause.tick(services.store, change)
        elif entry.table == Request.table:
            await _tick_request(services, change, entry.id)
        elif entry.table == StatusLine.table:
            if line := await services.store.get(StatusLine, entry.id):
                change.push(line.about)
        elif entry.table in _EXPIRING:
            await _expire(services, change, entry)
        else:
            raise NewerFormatError(f"Only a later nodgate knows a {entry.table}; upgrade it.")

    await services.store.transact(attempt, urgent=False)


async def _tick_request(services: Services, change: Change, id: str) -> None:
    found = await services.store.load((Request, id))
    if not (request := found.get(Request, id)):
        return
    if await _may_retire(services, request, found.now):
        ticket = (RequestKey, keyed(request.caller, request.origin.key))
        own = ((kind, id) for kind in (Result, PendingVeto, Batch, AttachedTexts))
        extras = await services.store.load(*own, (Batch, id + HELD_SUFFIX), ticket)
        for record in (request, *extras.records.values()):
            change.delete(record)
            if isinstance(record, Request | Batch):
                await posted_cards.retire(services.store, change, record)
        return
    step = waiting.check(claims.lapse(Step.of(request, found.now)))
    add_step(change, await services.rosters().apply(partial(escalation.advance, step)))


async def _may_retire(services: Services, request: Request, now: datetime) -> bool:
    if not (is_finished(request) and request.wake_at and now >= request.wake_at):
        return False
    thread = await services.store.get(Thread, request.thread) if request.thread else None
    return not (thread and request.id in thread.batch)


async def _expire(services: Services, change: Change, tick: TimerDue) -> None:
    found = await services.store.load((_EXPIRING[tick.table], tick.id))
    for record in found.records.values():
        if record.wake_at and found.now < record.wake_at:
            change.save(record)
        elif isinstance(record, Absence):
            absences.move_on(change, record, found.now)
        else:
            change.delete(record)


async def _sweep(services: Services, change: Change, sweep: RecheckIndex) -> None:
    rows = await services.store.page([sweep.index], start=sweep.start, count=PAGE + 1)
    if len(rows) > PAGE:
        change.requeued.append(sweep.evolve(start=max(rows[-1][1], rows[0][1] + 1)))
    found = await services.store.load(PAUSE, *((Request, id) for id, _ in rows[:PAGE]))
    rosters = services.rosters()
    for request in found.all(Request):
        tool = request.ask.tool
        if request.has_card and any(fnmatchcase(tool, pattern) for pattern in sweep.redraws):
            queue_update(change, UpdateCards(table=Request.table, id=request.id))
        if sweep.redraws and found.pause.on(tool, found.now):
            continue
        if request.status is Status.APPROVED and request.thread:
            change.push(ResumeThread(thread=request.thread, request=request.id))
        elif request.status is Status.APPROVED:
            add_step(change, Step.of(request, found.now))  # Its timer.
        elif request.status is Status.PENDING:
            step = Step.of(request.routed(recheck_at=found.now), found.now)
            add_step(change, await rosters.apply(partial(escalation.advance, step)))
