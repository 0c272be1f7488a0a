"""Draining the outbox to Slack: which handler sends which entry, and what a failure leads to."""

from contextlib import suppress

import structlog

from bot import notes
from bot.outbox import failures
from bot.outbox.pacing import sending_as
from bot.outbox.priorities import priority_of
from bot.worker import Postpone, Retry, finish, park
from handlers.outbox import cards, layout, pings, post_once, repaint, replies, status_line, veil
from handlers.outbox.api_messages import post_prompt
from handlers.slack import screens
from handlers.slack.client import TOKEN_ERRORS, SlackBusyError, SlackDownError, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.views.pings import private_note
from store.change import Lease
from store.records.entries import Entry
from store.records.outbox import (
    PostCard,
    PostDigest,
    PostEphemeral,
    PostFile,
    PostNote,
    PostPrompt,
    PostReply,
    PostSummary,
    SetReaction,
    UpdateCards,
)
from store.records.requests import Batch, Request
from store.records.screens import ShowScreen
from store.records.status_lines import ShowStatus

log = structlog.get_logger()
BAD_TOKEN = "The Slack token was refused"
"""Entries parked with this cause are queued again when the bot starts with a good token."""
_PRIVATE_ATTEMPTS = 4


async def deliver(context: SlackContext, entry: Entry, lease: Lease) -> None:
    store = context.store
    try:
        with sending_as(priority_of(entry, urgent=lease.urgent)):
            await _send(context, entry, lease)
    except SlackBusyError as busy:
        raise Postpone(busy.wait) from busy
    except SlackDownError as error:
        log.warning("slack.unavailable", lane=lease.lane, cause=str(error))
        if not isinstance(entry, PostEphemeral | ShowScreen) or lease.attempt < _PRIVATE_ATTEMPTS:
            raise Retry from error
        await finish(store, lease)  # By now its moment has passed.
    except SlackRefusedError as error:
        if error.code in TOKEN_ERRORS:
            await park(store, lease, f"{BAD_TOKEN}: {error.code}")
        elif error.code == post_once.THREAD_DELETED:
            await failures.drop(store, entry, lease, code=error.code)
        else:
            await failures.give_up(store, entry, lease, code=error.code, cause=str(error))


async def _send(context: SlackContext, entry: Entry, lease: Lease) -> None:
    store, again = context.store, lease.attempt > 1
    match entry:
        case PostCard(reader=None):
            await cards.post_in_thread(context, entry, lease, Request.table, entry.request)
        case PostSummary():
            await cards.post_in_thread(context, entry, lease, Batch.table, entry.batch)
        case PostCard() | PostDigest():
            await pings.ping(context, entry, lease)
        case UpdateCards():
            await repaint.repaint(context, entry, lease)
        case PostPrompt():
            await post_prompt(context, entry, lease)
        case PostReply():
            reply, dms = await veil.reply(context, entry)
            rest = await replies.post_reply(context, reply, again=again)
            await veil.finish(store, lease, dms, rest)
        case PostFile():
            await finish(store, lease, await replies.post_file(context, entry, again=again))
        case PostNote():
            await _note(context, entry, lease)
        case PostEphemeral():
            await _whisper(context, entry, lease)
        case ShowScreen():
            await screens.send(context, entry)
            await finish(store, lease, count=lease.length if entry.follows else 1)
        case ShowStatus():
            await status_line.show_status(context, entry, lease)
        case SetReaction():
            await status_line.set_reaction(context.slack, entry.channel, entry.ts, on=entry.on)
            await finish(store, lease)
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")


async def _note(context: SlackContext, entry: PostNote, lease: Lease) -> None:
    if not (placed := await notes.placed(context.services, entry)):
        return await finish(context.store, lease)
    entry, dms = await veil.note(context, placed)
    renderer = await context.renderer_for(entry.note, entry.ping)
    message = renderer.message(entry.note)
    if (to := entry.link) and to.thread_ts:
        link = renderer.link("Open the thread", to.channel, to.thread_ts)
        message = renderer.message(entry.note, " ", link)
    await post_once.post(context.slack, entry, message, again=lease.attempt > 1)
    await notes.note_posted(context.store, entry)
    return await veil.finish(context.store, lease, dms)


async def _whisper(context: SlackContext, entry: PostEphemeral, lease: Lease) -> None:
    """Answer where they acted, or failing that in their DM."""
    entry = await veil.whisper(context, entry)
    body, shown = private_note(entry, context.renderer), False
    with suppress(SlackRefusedError):
        if entry.url:
            await context.slack.respond(entry.url, body)
        elif place := entry.place:
            where = {"channel": place.channel, "thread_ts": place.thread_ts}
            await layout.send(context.slack, "chat.postEphemeral", body, user=entry.user, **where)
        shown = bool(entry.url or entry.place)
    if shown:
        await finish(context.store, lease)
    else:
        await failures.answer_by_dm(context.store, entry, lease)
