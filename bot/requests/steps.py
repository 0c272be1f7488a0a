"""From a rule's step to a change, with all that follows from it in the same commit."""

import random
import secrets
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from bot.requests import newer, totals, vetoes
from bot.rules import admin, claims, escalation, holders, waiting
from bot.rules.step import Refusal, Step
from store.change import Change, Lease
from store.database import Store
from store.records.actions import CardAction
from store.records.batches import HELD_SUFFIX
from store.records.entries import ResumeThread
from store.records.notes import note
from store.records.outbox import Callback, Press, UpdateCards
from store.records.requests import Request, Status

UPDATE_DELAY = timedelta(milliseconds=300)
"""Long enough for "approved", "running" and "done" to become one update when a tool is quick."""
_ID_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"


def new_id() -> str:
    """Short, and free of letters that people mistake. A commit refuses one that is taken."""
    return "".join(secrets.choice(_ID_LETTERS) for _ in range(6))


def derived_id(name: str) -> str:
    """Like `new_id`, but always the same for the same name."""
    return "".join(random.Random(name).choices(_ID_LETTERS, k=6))


def looks_the_same(one: Request, other: Request) -> bool:
    return _as_cards_show_it(one) == _as_cards_show_it(other)


def _as_cards_show_it(request: Request) -> Request:
    routing = request.routing.evolve(remind_at=None, reminders=0, recheck_at=None)
    run = request.run.evolve(claim=None)
    return request.evolve(
        routing=routing, run=run, copies=(), wake_at=None, wait=None, version=0, listed={}
    )


def is_finished(request: Request) -> bool:
    """Whether nothing more is certain to happen to it, so that it may be retired in time."""
    if request.status is Status.APPROVED:
        return not (request.has_agent or request.deadline or waiting.check_at(request))
    if request.status is Status.UNKNOWN:
        return not request.awaits_mark
    if request.run.ran_anyway:
        return not request.routing.recheck_at  # The admins are yet to be told.
    return request.status not in (Status.PENDING, Status.RUNNING)


def add_step(change: Change, step: Step) -> None:
    """Save the request with its timer, and queue its repaint and its thread's wake-up."""
    step = holders.audit_holders(step)
    before, request = step.before, totals.release(change, step.request)
    times = (claims.lapses_at(request), waiting.check_at(request), escalation.next_due(request))
    due = min(filter(None, times), default=None)
    change.save(request.evolve(wake_at=due), idle_since=step.now if is_finished(request) else None)
    for extra in step.records:
        change.save(extra)
    for entry in step.entries:
        change.push(entry)
    change.events += step.events
    if before.version and not looks_the_same(before, request):
        if request.has_card or request.copies or before.routing.asked:
            queue_update(change, UpdateCards(table="request", id=request.id))
        if request.origin.bundle:
            queue_update(change, UpdateCards(table="batch", id=request.origin.bundle))
    if request.thread and before.is_open and request.status not in (before.status, Status.RUNNING):
        change.push(ResumeThread(thread=request.thread, request=request.id))
    if request.remarks and request.status is not before.status:
        queue_update(change, UpdateCards(table="batch", id=request.id + HELD_SUFFIX))
    is_decided = request.decision not in (None, before.decision)
    if request.origin.key and request.origin.calls_back and is_decided:
        # `calls_back` is true if in doubt, so delivery may yet find that the caller has no URL.
        change.push(Callback.of(request.caller, "request", request.id, step.now))


async def add_with_older(store: Store, change: Change, step: Step) -> None:
    """Add a step that may open or approve a request, and what that does to older ones."""
    for one in (step, *await newer.overtaken(store, change, step)):
        add_step(change, one)


def add_cancellations(
    change: Change, requests: Iterable[Request], now: datetime, *by: str, **why: str
) -> None:
    """Cancel those that have not started. `why` is the reason, and the operator."""
    for request in requests:
        if isinstance(step := admin.apply_cancel(Step.of(request, now), *by, **why), Step):
            add_step(change, step)


async def load_steps(store: Store, ids: Iterable[str]) -> list[Step]:
    """Begin a step for each of these requests that exists."""
    found = await store.load(*((Request, id) for id in ids))
    return [Step.of(request, found.now) for request in found.all(Request)]


def queue_update(change: Change, entry: UpdateCards) -> None:
    change.push(entry, delay=UPDATE_DELAY)


def redraw_pressed(change: Change, action: CardAction, table: str) -> None:
    """Queue the pressed copy ahead of the others. If the press is refused, it may be behind."""
    if action.pressed:
        press = Press(card=action.pressed, url=action.press_url)
        queue_update(change, UpdateCards(table=table, id=action.subject, only=(), press=press))


def not_found(id: str) -> Refusal:
    text = (
        "There is no request {id}. It may have been retired, or two deployments share this Slack "
        "app and the other one has it."
    )
    return Refusal(note(text, id=id))


async def update_request(
    store: Store,
    id: str,
    rule: Callable[[Step], Step | Refusal],
    *,
    lease: Lease | None = None,
    urgent: bool = True,
    durable: bool = False,
) -> Step | Refusal:
    """Load a request, apply a rule that needs no roster, and commit, while the `lease` holds."""

    async def attempt(change: Change) -> Step | Refusal:
        found = await store.load((Request, id))
        if not (request := found.get(Request, id)):
            return not_found(id)
        step = rule(Step.of(request, found.now))
        if isinstance(step, Step) and (step.request != request or step.events or durable):
            if request.status is Status.PENDING and step.request.status is Status.APPROVED:
                vetoes.check(await store.load_requests(id), change, id)
                step = await totals.count(store, change, step)
            change.lease, change.durable = lease, durable
            await add_with_older(store, change, step)
        return step

    return await store.transact(attempt, urgent=urgent)
