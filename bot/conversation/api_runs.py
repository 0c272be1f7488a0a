"""Agent threads that an API caller starts.

A message is first shown in Slack and only then put in the inbox, so no turn runs unseen.
"""

import hashlib
import json
import secrets
from collections.abc import Sequence
from datetime import datetime

from bot.limits import HELD_MESSAGES
from bot.requests.callers import ApiError, identify
from bot.requests.steps import add_step, load_steps
from bot.rules import admin, execution
from bot.rules.step import Step
from bot.rules.titles import caller_name
from bot.runner import NO_AGENT
from bot.services import Services
from bot.text.causes import explain
from store.change import Change
from store.database import Store
from store.records.api import ApiRun, ThreadAlias, keyed
from store.records.base import Place
from store.records.calls import Caller
from store.records.causes import Cause
from store.records.entries import DeleteThread
from store.records.messages import IncomingMessage
from store.records.outbox import Callback, PostPrompt
from store.records.requests import Request
from store.records.threads import Thread, thread_id
from store.text import storable

REMEMBERED_MESSAGES = 1000
_DELETED = explain(Cause.RUN_DELETED)


async def send(
    services: Services,
    caller: Caller,
    key: str,
    text: str,
    channel: str,
    requester: str | None,
    message_id: str,
) -> bool:
    """Queue a message for the run with this key. Returns False for a repeat, which is dropped."""
    if not services.has_agent:
        raise ApiError("not_found", NO_AGENT)
    store, id = services.store, keyed(caller.name, key)
    digest = hashlib.sha256(json.dumps([text, requester, message_id]).encode()).hexdigest()[:20]
    counted = False

    async def attempt(change: Change) -> bool:
        nonlocal counted
        found = await store.load((ApiRun, id))
        run = found.get(ApiRun, id) or _open(change, caller.name, key, channel, found.now)
        if run.place.channel != channel:
            message = f"This key's thread is in {run.place.channel}. Use a new key."
            raise ApiError("conflict", message, "channel")
        if digest in run.messages:
            return False
        if run.unanswered >= HELD_MESSAGES:
            raise ApiError("too_many", f"{HELD_MESSAGES} messages wait in this run. Try later.")
        most = services.limits.turns_per_minute
        if not counted and await store.count_in_minute(f"api:{caller.name}") > most:
            raise ApiError("too_many", f"That is over {most} messages in a minute. Try later.")
        counted, who = True, await identify(services.directory, requester)
        if not run.unanswered:
            run = run.evolve(status="pending", requests=(), reply="", error="")
        messages = (*run.messages, digest)[-REMEMBERED_MESSAGES:]
        change.save(
            run.evolve(messages=messages, unanswered=run.unanswered + 1, written_at=found.now)
        )
        said = IncomingMessage(thread=run.thread, place=run.place, by=who, text=text, caller=caller)
        change.push(PostPrompt(to=Place(channel=channel), run=id, said=said))
        change.audit("run.messaged", found.now, who, thread=run.thread, caller=run.caller)
        return True

    return await store.transact(attempt)


def _open(change: Change, caller: str, key: str, channel: str, now: datetime) -> ApiRun:
    # Not named after the key, which may be used again while a deleted run's thread winds down.
    thread, place = f"api:{caller}:{secrets.token_hex(6)}", Place(channel=channel)
    id = keyed(caller, key)
    change.save(Thread(id=thread, place=place, run=id), idle_since=now)
    return ApiRun(id=id, caller=caller, key=key, thread=thread, place=place, written_at=now)


async def load(store: Store, caller: str, key: str) -> ApiRun:
    if not (run := await store.get(ApiRun, keyed(caller, key))):
        raise ApiError("not_found", "This token has no such run. It may be retired.", "key")
    return run


async def current(store: Store, id: str, thread: str) -> ApiRun | None:
    """The thread's run, unless it has none or that was deleted."""
    run = await store.get(ApiRun, id) if id else None
    return run if run and run.thread == thread else None


def note_turn(
    change: Change,
    run: ApiRun | None,
    now: datetime,
    *,
    opened: Sequence[Request] = (),
    reply: str = "",
    error: str = "",
) -> None:
    """Record where a caller's message has led: to requests, or else to its end."""
    if run and opened:
        requests = (*run.requests, *(request.id for request in opened))
        change.save(run.evolve(status="suspended", requests=requests))
    elif run:
        left, failure = run.unanswered - 1, storable(error) or run.error
        status = "in_progress" if left else "failed" if failure else "completed"
        change.save(
            run.evolve(status=status, unanswered=left, reply=storable(reply), error=failure)
        )
        if not left:
            change.push(Callback.of(run.caller, "run", run.key, now))


async def delete(services: Services, caller: str, key: str) -> None:
    """Free the key and withdraw what waits at once. The inbox's worker forgets the rest."""

    async def attempt(change: Change) -> None:
        run = await load(services.store, caller, key)
        await retire(services.store, change, run)
        # First, so that the withdrawals' wake-ups find no thread to resume.
        change.push(DeleteThread(thread=run.thread, caller=caller))
        if thread := await services.store.get(Thread, run.thread):
            await withdraw_batch(services, change, thread, caller)
        change.audit("run.deleted", services.store.clock(), thread=run.thread, caller=caller)

    await services.store.transact(attempt)


async def retire(store: Store, change: Change, run: ApiRun) -> None:
    change.delete(run)
    if alias := await store.get(ThreadAlias, thread_id(run.place)):
        change.delete(alias)


async def withdraw_batch(
    services: Services, change: Change, thread: Thread, caller: str, *, idle: bool = False
) -> None:
    """`idle` says that no turn is under way, so that a running tool will never report."""
    for before in await load_steps(services.store, thread.batch):
        step = admin.apply_cancel(before, reason=_DELETED, operator=caller_name(caller))
        if isinstance(step, Step):
            add_step(change, step)
        elif idle and (lost := execution.mark_unknown(before, Cause.RUN_DELETED)) is not before:
            add_step(change, lost)


async def prompt_shown(store: Store, prompt: PostPrompt, place: Place, change: Change) -> None:
    """The message is in Slack, in the thread at `place`. Now the agent may have it."""
    if run := await current(store, prompt.run, prompt.said.thread):
        if not run.place.thread_ts:
            change.save(ThreadAlias(id=thread_id(place), thread=run.thread))
        status = "in_progress" if run.status == "pending" else run.status
        change.save(run.evolve(place=place, status=status))
        change.push(prompt.said.evolve(place=place))
        change.urgent = True


async def prompt_refused(store: Store, entry: PostPrompt, code: str, change: Change) -> None:
    """End the turn that the message would have begun, and tell its caller why."""
    if run := await current(store, entry.run, entry.said.thread):
        why = (
            f"Slack would not take a message in {run.place.channel} ({code}). Check the ID "
            "and invite the bot; then delete this run, or use a new key."
        )
        note_turn(change, run, store.clock(), error=why)
