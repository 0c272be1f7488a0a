"""Agent threads that an API caller starts.

A message is first shown in Slack and only then put in the inbox, so no turn runs unseen.
"""

import hashlib
import json
import secrets
from collections.abc import Sequence
from datetime import datetime

from bot.agentless import NO_AGENT
from bot.callers import CallError, identify
from bot.desk import Desk
from bot.limits import HELD_MESSAGES
from bot.rules import interventions, runs
from bot.rules.naming import signature
from bot.rules.step import Step
from store.base import Place
from store.callers import Alias, Run, keyed
from store.change import Change, Lease
from store.database import Store, retrying
from store.entries import Callback, Forget, PostPrompt, Said
from store.notes import storable
from store.requests import Event, Request
from store.threads import Thread, thread_id

REMEMBERED_MESSAGES = 1000
_DELETED = "Its run was deleted."


async def send(
    desk: Desk,
    caller: str,
    key: str,
    text: str,
    channel: str,
    requester: str | None,
    message_id: str,
) -> bool:
    """Queue a message for the run with this key. Returns False for a repeat, which is dropped."""
    if not desk.has_agent:
        raise CallError("not_found", NO_AGENT)
    store, id = desk.store, keyed(caller, key)
    digest = hashlib.sha256(json.dumps([text, requester, message_id]).encode()).hexdigest()[:20]
    counted = False

    async def attempt() -> bool:
        nonlocal counted
        found, change = await store.load((Run, id)), Change()
        run = found.get(Run, id) or _open(desk, change, caller, key, channel, found.now)
        if run.place.channel != channel:
            message = f"This key's thread is in {run.place.channel}. Use a new key."
            raise CallError("conflict", message, "channel")
        if digest in run.messages:
            return False
        if run.unanswered >= HELD_MESSAGES:
            raise CallError("too_many", f"{HELD_MESSAGES} messages wait in this run. Try later.")
        if not counted and await store.tally(f"api:{caller}") > desk.limits.turns_per_minute:
            most = desk.limits.turns_per_minute
            raise CallError("too_many", f"That is over {most} messages in a minute. Try later.")
        counted, who = True, await identify(desk.directory, requester)
        if not run.unanswered:
            run = run.but(status="pending", requests=(), reply="", error="")
        messages = (*run.messages, digest)[-REMEMBERED_MESSAGES:]
        change.save(run.but(messages=messages, unanswered=run.unanswered + 1, written_at=found.now))
        said = Said(thread=run.thread, place=run.place, by=who, text=text, caller=caller)
        change.push(PostPrompt(to=Place(channel=channel), run=id, said=said))
        change.events.append(_event("run.messaged", run, found.now).but(by=who))
        await store.commit(change)
        return True

    return await retrying(attempt)


def _open(desk: Desk, change: Change, caller: str, key: str, channel: str, now: datetime) -> Run:
    # Not named after the key, which may be used again while a deleted run's thread winds down.
    thread, place = f"api:{caller}:{secrets.token_hex(6)}", Place(channel=channel)
    id = keyed(caller, key)
    change.save(Thread(id=thread, place=place, run=id, wake_at=now + desk.limits.retention))
    return Run(id=id, caller=caller, key=key, thread=thread, place=place, written_at=now)


async def load(store: Store, caller: str, key: str) -> Run:
    if not (run := await store.get(Run, keyed(caller, key))):
        raise CallError("not_found", "This token has no such run. It may be retired.", "key")
    return run


async def current(store: Store, id: str, thread: str) -> Run | None:
    """The thread's run, unless it has none or that was deleted."""
    run = await store.get(Run, id) if id else None
    return run if run and run.thread == thread else None


async def record_prompt(store: Store, lease: Lease, prompt: PostPrompt, place: Place) -> None:
    """The message is in Slack, in the thread at `place`. Now the agent may have it."""

    async def attempt() -> None:
        change = Change().finish(lease)
        if run := await current(store, prompt.run, prompt.said.thread):
            if not run.place.thread_ts:
                change.save(Alias(id=thread_id(place), thread=run.thread))
            status = "in_progress" if run.status == "pending" else run.status
            change.save(run.but(place=place, status=status))
            change.push(prompt.said.but(place=place))
        await store.commit(change)

    await retrying(attempt)


def note_turn(
    change: Change,
    run: Run | None,
    now: datetime,
    *,
    opened: Sequence[Request] = (),
    reply: str = "",
    error: str = "",
) -> None:
    """Record where a caller's message has led: to requests, or else to its end."""
    if run and opened:
        requests = (*run.requests, *(request.id for request in opened))
        change.save(run.but(status="suspended", requests=requests))
    elif run:
        left, failure = run.unanswered - 1, storable(error) or run.error
        status = "in_progress" if left else "failed" if failure else "completed"
        change.save(run.but(status=status, unanswered=left, reply=storable(reply), error=failure))
        if not left:
            change.push(Callback.of(run.caller, "run", run.key, now))


async def delete(desk: Desk, caller: str, key: str) -> None:
    """Free the key and withdraw what waits at once. The inbox's worker forgets the rest."""

    async def attempt() -> None:
        run, change = await load(desk.store, caller, key), Change()
        await retire(desk.store, change, run)
        # First, so that the withdrawals' wake-ups find no thread to resume.
        change.push(Forget(thread=run.thread, caller=caller))
        if thread := await desk.store.get(Thread, run.thread):
            await withdraw_batch(desk, change, thread, caller)
        change.events.append(_event("run.deleted", run, desk.store.clock()))
        await desk.store.commit(change)

    await retrying(attempt)


async def retire(store: Store, change: Change, run: Run) -> None:
    change.delete(run)
    if alias := await store.get(Alias, thread_id(run.place)):
        change.delete(alias)


async def withdraw_batch(
    desk: Desk, change: Change, thread: Thread, caller: str, *, idle: bool = False
) -> None:
    """`idle` says that no turn is under way, so that a running tool will never report."""
    found = await desk.store.load(*((Request, id) for id in thread.batch))
    for request in found.all(Request):
        before = Step.of(request, found.now)
        step = interventions.withdraw(before, reason=_DELETED, operator=signature(caller))
        if isinstance(step, Step):
            desk.record(change, step)
        elif idle and (lost := runs.lose(before, _DELETED)) is not before:
            desk.record(change, lost)


def _event(name: str, run: Run, now: datetime) -> Event:
    return Event(at=now, event=name, thread=run.thread, details={"caller": run.caller})
