"""Sending the DMs that ask and remind people."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import structlog

from bot.outbox.pacing import sending_as
from bot.outbox.priorities import priority_of
from bot.requests import pings, posted_cards
from bot.requests.posted_cards import Subject
from bot.worker import finish
from handlers.outbox import cards, post_once
from handlers.slack.client import TOKEN_ERRORS, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.views import pings as views
from handlers.views.cards import thread_link
from store.change import Lease
from store.records.outbox import PostCard, PostDigest
from store.records.requests import PostedCard, Request

log = structlog.get_logger()


async def ping(context: SlackContext, entry: PostCard | PostDigest, lease: Lease) -> None:
    backlog = await pings.shorten_backlog(context.store, entry, lease)
    overtaken = len(backlog) == lease.length and backlog[0] != entry
    if overtaken or (backlog != [entry] and len(backlog) < lease.length):
        return await finish(context.store, lease, backlog, count=lease.length)
    # What waits behind it lends it its priority.
    with sending_as(min(priority_of(one, urgent=lease.urgent) for one in backlog)):
        if isinstance(entry, PostDigest):
            return await _digest(context, entry, lease)
        return await _card(context, entry, lease)


async def _card(context: SlackContext, entry: PostCard, lease: Lease) -> None:
    store, reader = context.store, entry.to.channel
    if not (request := await store.get(Request, entry.request)):
        return await finish(store, lease)
    if lease.attempt == 1 and await pings.is_repeat(store, request, entry):
        return await finish(store, lease)
    subject = await pings.subject_of(store, request, entry)
    if pings.is_wanted(request, entry):
        send = partial(_remind if entry.why == "reminder" else _ask, context, entry, lease)
        ids = [one.id for one in subject.requests]
        return await _if_reachable(context, lease, reader, ids, partial(send, request, subject))
    # An earlier attempt may have posted it, with buttons that must come off.
    if lease.attempt > 1 and entry.why != "reminder":  # noqa: SIM102
        if found := await post_once.find(context.slack, entry):
            copy = PostedCard(channel=found[0], ts=found[1], reader=reader, why=entry.why)
            return await posted_cards.record_copy(store, lease, subject, copy, earlier=True)
    return await finish(store, lease)


async def _ask(
    context: SlackContext, entry: PostCard, lease: Lease, request: Request, subject: Subject
) -> None:
    again = lease.attempt > 1
    copy, earlier = await cards.post(context, entry, subject, entry.reader, entry.why, again=again)
    await pings.note_sent(context.store, request, entry)
    await posted_cards.record_copy(context.store, lease, subject, copy, earlier=earlier)


async def _remind(
    context: SlackContext, entry: PostCard, lease: Lease, request: Request, subject: Subject
) -> None:
    renderer, reader = context.renderer, entry.to.channel
    theirs = [one for one in subject.requests if reader in one.routing.asked] or [request]
    link = thread_link(theirs[0], renderer)
    if copies := await posted_cards.copies_for(context.store, subject.owner, reader):
        link = renderer.link("Open the card", copies[-1].channel, copies[-1].ts)
    veiled = await cards.hides_details(context, subject, None)
    message = views.reminder(theirs, renderer, link, veiled=veiled)
    label = cards.label_for(subject, reader, "")
    await post_once.post(context.slack, entry, message, again=lease.attempt > 1, label=label)
    await pings.note_sent(context.store, request, entry)
    await finish(context.store, lease)


async def _digest(context: SlackContext, entry: PostDigest, lease: Lease) -> None:
    store = context.store
    if not (pending := await pings.still_waiting(store, entry.to.channel, entry.requests)):
        return await finish(store, lease)

    async def send() -> None:
        message = views.digest(len(pending), store.clock(), context.renderer)
        await post_once.post(context.slack, entry, message, again=lease.attempt > 1)
        await finish(store, lease)

    return await _if_reachable(context, lease, entry.to.channel, pending, send)


async def _if_reachable(
    context: SlackContext,
    lease: Lease,
    reader: str,
    requests: Sequence[str],
    send: Callable[[], Awaitable[None]],
) -> None:
    if not (cause := await pings.why_unreachable(context.directory, reader)):
        try:
            return await send()
        except SlackRefusedError as error:
            if error.code in TOKEN_ERRORS:
                raise
            cause = error.code
    log.warning("card.undelivered", request=requests[0], reader=reader, cause=cause)
    return await pings.mark_unreachable(context.services, lease, requests, reader, cause)
