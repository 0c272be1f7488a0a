"""Sending the DMs that ask and remind people."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import structlog

from bot.requests import posted_cards
from bot.requests.posted_cards import Subject
from bot.rules.roster import LookupFailedError
from handlers.outbox import backlog, cards, post_once
from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import CallRefusedError
from handlers.slack.context import SlackContext
from handlers.views import pings as views
from handlers.views.who_asked import thread_link
from store.records.batches import Batch
from store.records.outbox import PostCard, PostDigest
from store.records.requests import Request, Status

log = structlog.get_logger()


async def ping(context: SlackContext, entry: PostCard | PostDigest, job: Job) -> Sent:
    length = len(job.entries)
    if length > 1 and not job.again:  # After an attempt, the head may have been posted.
        best = await backlog.shorten(context.store, entry.to.channel, job.entries)
        if best[:1] != [entry] or 1 < len(best) < length:
            return Sent(rest=best, count=length)
    if isinstance(entry, PostDigest):
        return await _digest(context, entry, job)
    return await _card(context, entry, job)


async def _card(context: SlackContext, entry: PostCard, job: Job) -> Sent:
    store, reader = context.store, entry.to.channel
    if not (request := await store.get(Request, entry.request)):
        return Sent()
    occasion = _occasion(request, entry)
    if not job.again and await post_once.has_passed(store, occasion):
        return Sent()
    bundle = occasion and request.origin.bundle
    bundled = await posted_cards.load(store, Batch.table, bundle) if bundle else None
    subject = bundled or Subject(request, [request])

    async def send() -> Sent:
        if entry.why == "reminder":
            sent = await _remind(context, entry, job, request, subject)
        else:
            sent, _ = await cards.post(context, entry, subject, reader, entry.why, again=job.again)
        await post_once.mark_passed(store, occasion)
        return sent

    if _is_wanted(request, entry):
        return await _if_reachable(context, reader, [one.id for one in subject.requests], send)
    if job.again and entry.why != "reminder":
        return await cards.withdrawn(context, entry, subject, reader, entry.why)
    return Sent()


def _is_wanted(request: Request, entry: PostCard) -> bool:
    """Whether the request still waits for this DM's reader."""
    if entry.why == "unknown":
        return request.status is Status.UNKNOWN or request.run.ran_anyway
    return request.status is Status.PENDING and entry.reader in request.routing.asked


def _occasion(request: Request, entry: PostCard) -> str | None:
    """Name a DM that the requests of a bundle send only once between them."""
    shared = request.origin.bundle and entry.why != "unknown" and not request.ruling.edit
    return f"ping:{request.origin.bundle}:{entry.reader}:{entry.round}" if shared else None


async def _remind(
    context: SlackContext, entry: PostCard, job: Job, request: Request, subject: Subject
) -> Sent:
    renderer, reader = context.renderer, entry.to.channel
    theirs = [one for one in subject.requests if reader in one.routing.asked] or [request]
    link = thread_link(theirs[0], renderer)
    if copies := await posted_cards.copies_for(context.store, subject.owner, reader):
        link = renderer.link("Open the card", copies[-1].channel, copies[-1].ts)
    veiled = await cards.hides_details(context, subject, None)
    message = views.reminder(theirs, renderer, link, veiled=veiled)
    label = cards.label_for(subject, reader, "")
    await post_once.post(context.slack, entry, message, again=job.again, label=label)
    return Sent()


async def _digest(context: SlackContext, entry: PostDigest, job: Job) -> Sent:
    store, reader = context.store, entry.to.channel
    if not (pending := await backlog.still_waiting(store, reader, entry.requests)):
        return Sent()

    async def send() -> Sent:
        message = views.digest(len(pending), store.clock(), context.renderer)
        await post_once.post(context.slack, entry, message, again=job.again)
        return Sent()

    return await _if_reachable(context, reader, pending, send)


async def _if_reachable(
    context: SlackContext, reader: str, ids: Sequence[str], send: Callable[[], Awaitable[Sent]]
) -> Sent:
    if not (cause := await _why_unreachable(context, reader)):
        try:
            return await send()
        except CallRefusedError as error:
            cause = error.code
    log.warning("card.undelivered", request=ids[0], reader=reader, cause=cause)
    return Sent(partial(posted_cards.record_undelivered, context.services, ids, reader, cause))


async def _why_unreachable(context: SlackContext, reader: str) -> str | None:
    """Look a reader up first, since Slack takes a DM for a deactivated person without complaint."""
    with suppress(LookupFailedError):
        if not (person := await context.directory.person(reader)):
            return "user_not_found"
        if not person.active or person.kind == "bot":
            return "user_disabled"
    return None
