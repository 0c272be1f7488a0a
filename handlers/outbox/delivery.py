"""The outbox's worker. It alone holds a lease, and stores what a sender's outcome leads to."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

import structlog

from bot.worker import Postpone, Retry, finish, park
from handlers.outbox import post_once, senders
from handlers.outbox.outcomes import Job, Later, Outcome, Refused, Sent
from handlers.slack.client import TOKEN_ERRORS
from store.change import Change, Lease
from store.database import Store
from store.errors import LeaseLostError
from store.lanes import waiting_in
from store.records.api import ThreadAlias
from store.records.base import Place
from store.records.entries import Entry
from store.records.notes import note
from store.records.outbox import PostCard, PostEphemeral, PostNote, PostReply
from store.records.requests import Request
from store.records.screens import ShowScreen
from store.records.threads import Thread, thread_id
from store.retries import retry_while_down

log = structlog.get_logger()
PATIENCE = timedelta(minutes=10)
"""For how long Redis may be away before a message that exists goes unrecorded."""
_PRIVATE_ATTEMPTS = 4


async def deliver(
    store: Store, send: Callable[[Job], Awaitable[Outcome]], entry: Entry, lease: Lease
) -> None:
    entries = await waiting_in(store, lease) if senders.merges(entry) else [entry]
    outcome = await send(Job(entries, again=lease.attempt > 1, urgent=lease.urgent))
    try:
        await retry_while_down(partial(_settle, store, entry, lease, outcome), PATIENCE)
    except LeaseLostError:
        if outcome.if_overtaken:
            await retry_while_down(partial(store.transact, outcome.if_overtaken), PATIENCE)
        raise


async def _settle(store: Store, entry: Entry, lease: Lease, outcome: Outcome) -> None:
    match outcome:
        case Sent():
            await store.transact(partial(_record, lease, outcome), urgent=lease.urgent)
        case Refused():
            await _give_up(store, entry, lease, outcome)
        case Later(wait, cause):
            if outcome.if_overtaken:
                await store.commit(Change(lease=lease))  # It only asks whether the lease holds.
            if wait is not None:
                raise Postpone(wait)
            if cause:
                log.warning("slack.unavailable", lane=lease.lane, cause=cause)
            is_private = isinstance(entry, PostEphemeral | ShowScreen)
            if not is_private or lease.attempt < _PRIVATE_ATTEMPTS:
                raise Retry
            await finish(store, lease)  # By now its moment has passed.


async def _record(lease: Lease, sent: Sent, change: Change) -> None:
    change.finish(lease, count=sent.count)
    change.requeued += sent.rest
    for entry in sent.queued:
        change.push(entry)
    if sent.record:
        await sent.record(change)


async def _give_up(store: Store, entry: Entry, lease: Lease, refused: Refused) -> None:
    """Park an entry and tell whoever waits for it, unless it has nowhere to go any more."""
    code = refused.code
    if not code or code in TOKEN_ERRORS:
        return await park(store, lease, refused.cause)
    change = Change()
    request = await store.get(Request, entry.request) if isinstance(entry, PostCard) else None
    thread = await _thread_of(store, entry.to) if isinstance(entry, PostReply) else None
    id, waiting = thread.id if thread else None, request or thread
    change.audit("post.failed", store.clock(), thread=id, about=request, cause=code)
    if code == post_once.THREAD_DELETED:
        change.urgent = lease.urgent
        return await store.commit(change.finish(lease))
    if waiting and (waiter := waiting.requester):
        text = "Slack would not let me post {what} for you ({code}). See $command for what waits."
        what = "a card" if isinstance(entry, PostCard) else "a reply"
        change.push(PostNote(to=Place(channel=waiter), note=note(text, what=what, code=code)))
    return await park(store, lease, refused.cause, change)


async def _thread_of(store: Store, place: Place) -> Thread | None:
    alias = await store.get(ThreadAlias, thread_id(place))
    return await store.get(Thread, alias.thread if alias else thread_id(place))
