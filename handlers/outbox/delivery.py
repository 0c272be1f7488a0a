"""Draining the outbox to Slack."""

from contextlib import suppress
from datetime import timedelta

import structlog

from bot.worker import Postpone, Retry, park
from handlers.outbox import cards, post_once, replies, status
from handlers.outbox.api_messages import post_prompt
from handlers.slack import screens
from handlers.slack.client import (
    TOKEN_ERRORS,
    SlackBusyError,
    SlackDownError,
    SlackRefusedError,
)
from handlers.slack.context import SlackContext
from store.change import Change, Lease
from store.records.api import ThreadAlias
from store.records.base import Place
from store.records.entries import Entry
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.outbox import (
    Post,
    PostCard,
    PostEphemeral,
    PostFile,
    PostNote,
    PostPrompt,
    PostReply,
    PostSummary,
    SetReaction,
    UpdateCards,
)
from store.records.requests import Request
from store.records.screens import ShowScreen
from store.records.status import ShowStatus
from store.records.threads import Thread, thread_id

log = structlog.get_logger()
BAD_TOKEN = "The Slack token was refused"
"""Entries parked with this cause are queued again when the bot starts with a good token."""
_PRIVATE_ATTEMPTS = 4


async def deliver(context: SlackContext, entry: Entry, lease: Lease) -> None:
    try:
        await _send(context, entry, lease)
    except SlackBusyError as busy:
        raise Postpone(timedelta(seconds=busy.seconds)) from busy
    except SlackDownError as error:
        log.warning("slack.unavailable", lane=lease.lane, cause=str(error))
        if not isinstance(entry, PostEphemeral | ShowScreen) or lease.attempt < _PRIVATE_ATTEMPTS:
            raise Retry from error
        await context.store.commit(Change().finish(lease))  # By now its moment has passed.
    except SlackRefusedError as error:
        await _give_up(context, entry, lease, error)


async def _send(context: SlackContext, entry: Entry, lease: Lease) -> None:
    change = Change(urgent=lease.urgent).finish(lease)
    match entry:
        case PostCard():
            return await cards.post_card(context, entry, lease)
        case PostSummary():
            return await cards.post_summary(context, entry, lease)
        case PostPrompt():
            return await post_prompt(context, entry, lease)
        case UpdateCards():
            return await cards.repaint(context, entry, lease)
        case PostReply():
            change.requeued += await replies.post_reply(context, entry, again=lease.attempt > 1)
        case PostFile():
            change.requeued += await replies.post_file(context, entry, again=lease.attempt > 1)
        case PostNote():
            await _note(context, entry, lease)
        case PostEphemeral():
            await _whisper(context, entry, change)
        case ShowScreen():
            await _show(context, entry)
        case SetReaction():
            await status.set_reaction(context.slack, entry.channel, entry.ts, on=entry.on)
        case ShowStatus():
            return await status.show_status(context, entry, lease)
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")
    return await context.store.commit(change)


async def _note(context: SlackContext, entry: PostNote, lease: Lease) -> None:
    if entry.occasion and await context.store.cooldown_left(f"note:{entry.occasion}"):
        return
    if entry.about and not entry.to.thread_ts:
        request = await context.store.get(Request, entry.about)
        posted = [c for c in (request.copies if request else ()) if c.channel == entry.to.channel]
        entry = entry.evolve(to=entry.to.evolve(thread_ts=posted[0].ts)) if posted else entry
    renderer = await context.renderer_for(entry.note, entry.ping)
    await post_once.post(
        context.slack, entry, renderer.message(entry.note), again=lease.attempt > 1
    )
    if entry.occasion:
        await context.store.set_cooldown(f"note:{entry.occasion}", cards.OCCASION_SECONDS)


async def _whisper(context: SlackContext, entry: PostEphemeral, change: Change) -> None:
    """Answer where they acted, or failing that in their DM."""
    body = context.renderer.message(entry.note)
    with suppress(SlackRefusedError):
        if entry.url:
            return await context.slack.respond(entry.url, body)
        if place := entry.place:
            where = {"channel": place.channel, "thread_ts": place.thread_ts}
            await context.slack.call("chat.postEphemeral", user=entry.user, **where, **body)
            return None
    return change.push(PostNote(to=Place(channel=entry.user), note=entry.note))


async def _show(context: SlackContext, entry: ShowScreen) -> None:
    drawn = await screens.draw(context, entry, cached_only=False)
    try:
        if entry.what == "home":
            await context.slack.call("views.publish", user_id=entry.user, view=drawn)
        else:
            await context.slack.respond(entry.url, drawn, replace=entry.replace)
    except SlackRefusedError as error:
        log.warning("list.not_shown", user=entry.user, cause=str(error))


async def _give_up(
    context: SlackContext, entry: Entry, lease: Lease, error: SlackRefusedError
) -> None:
    """Park what Slack will not take, and tell the person who waits for it."""
    if error.code in TOKEN_ERRORS:
        return await park(context.store, lease, f"{BAD_TOKEN}: {error.code}")
    change, waiter = Change(), None
    failed = AuditEvent(
        at=context.store.clock(), event="post.failed", details={"cause": error.code}
    )
    if isinstance(entry, PostCard) and (request := await context.store.get(Request, entry.request)):
        waiter = request.requester
        failed = failed.evolve(request=request.id, thread=request.thread, tool=request.ask.tool)
    elif isinstance(entry, PostReply) and (thread := await _thread_at(context, entry.to)):
        waiter = thread.requester
        failed = failed.evolve(thread=thread.id)
    if error.code == post_once.THREAD_DELETED:  # Whoever deleted it waits for nothing.
        change.events.append(failed)
        return await context.store.commit(change.finish(lease))
    if waiter and isinstance(entry, Post):
        text = "Slack would not let me post {what} for you ({code}). See $command for what waits."
        what = "a card" if isinstance(entry, PostCard) else "a reply"
        change.push(PostNote(to=Place(channel=waiter), note=note(text, what=what, code=error.code)))
    change.events.append(failed)
    return await park(context.store, lease, str(error), change)


async def _thread_at(context: SlackContext, place: Place) -> Thread | None:
    alias = await context.store.get(ThreadAlias, thread_id(place))
    return await context.store.get(Thread, alias.thread if alias else thread_id(place))
