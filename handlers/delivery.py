"""Draining the outbox to Slack."""

import asyncio
from contextlib import suppress

import structlog

from bot.worker import LaterError, park
from handlers import carding, posting, screens
from handlers.api.prompts import post_prompt
from handlers.kit import Kit
from handlers.slack import (
    TOKEN_ERRORS,
    SlackBusyError,
    SlackDownError,
    SlackError,
    SlackRefusedError,
)
from handlers.views import markdown
from handlers.views.blocks import MOST_NAMED, message
from store.base import Place
from store.callers import Alias
from store.change import Change, Lease
from store.entries import (
    Entry,
    Post,
    PostCard,
    PostNote,
    PostPrompt,
    PostReply,
    PostSummary,
    Repaint,
    Show,
    Whisper,
    Working,
)
from store.notes import note
from store.requests import Event, Request
from store.threads import Thread, thread_id

log = structlog.get_logger()
BAD_TOKEN = "The Slack token was refused"
"""Entries parked with this cause are queued again when the bot starts with a good token."""
_PRIVATE_ATTEMPTS = 4
_QUICK_TO_RENDER = 1000


async def deliver(kit: Kit, entry: Entry, lease: Lease) -> None:
    try:
        await _send(kit, entry, lease)
    except SlackBusyError as busy:
        raise LaterError(busy.seconds) from busy
    except SlackDownError as error:
        log.warning("slack.unavailable", lane=lease.lane, cause=str(error))
        if not isinstance(entry, Whisper | Show) or lease.attempt < _PRIVATE_ATTEMPTS:
            raise LaterError(None) from error
        await kit.store.commit(Change().finish(lease))  # By now its moment has passed.
    except SlackRefusedError as error:
        await _give_up(kit, entry, lease, error)


async def _send(kit: Kit, entry: Entry, lease: Lease) -> None:
    change = Change(urgent=lease.urgent).finish(lease)
    match entry:
        case PostCard():
            return await carding.post_card(kit, entry, lease)
        case PostSummary():
            return await carding.post_summary(kit, entry, lease)
        case PostPrompt():
            return await post_prompt(kit, entry, lease)
        case Repaint():
            return await carding.repaint(kit, entry, lease)
        case PostReply():
            change.returned += await _reply(kit, entry, lease)
        case PostNote():
            await _note(kit, entry, lease)
        case Whisper():
            await _whisper(kit, entry, change)
        case Show():
            await _show(kit, entry)
        case Working():
            with suppress(SlackError):  # A nicety, and not worth a retry.
                method = "reactions.add" if entry.on else "reactions.remove"
                await kit.slack.call(method, channel=entry.channel, timestamp=entry.ts, name="eyes")
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")
    return await kit.store.commit(change)


async def _reply(kit: Kit, entry: PostReply, lease: Lease) -> list[Entry]:
    """Post the next part of a reply, and return the entry for the rest."""
    if len(entry.markdown) > _QUICK_TO_RENDER:
        parts = await asyncio.to_thread(markdown.render, entry.markdown)
    else:
        parts = markdown.render(entry.markdown)
    if entry.part < len(parts):
        notification = (
            entry.markdown if not entry.part else f"(part {entry.part + 1} of {len(parts)})"
        )
        tagged = entry.but(tag=f"{entry.tag}.{entry.part}")
        body = message(notification, parts[entry.part])
        await posting.post(kit.slack, tagged, body, again=lease.attempt > 1)
    return [entry.but(part=entry.part + 1)] if entry.part + 1 < len(parts) else []


async def _note(kit: Kit, entry: PostNote, lease: Lease) -> None:
    if entry.occasion and await kit.store.held_for(f"note:{entry.occasion}"):
        return
    if entry.about and not entry.to.thread_ts:
        request = await kit.store.get(Request, entry.about)
        cards = [c for c in (request.copies if request else ()) if c.channel == entry.to.channel]
        entry = entry.but(to=entry.to.but(thread_ts=cards[0].ts)) if cards else entry
    look = await kit.naming(who for some in entry.note.people.values() for who in some[:MOST_NAMED])
    await posting.post(kit.slack, entry, look.message(entry.note), again=lease.attempt > 1)
    if entry.occasion:
        await kit.store.hold(f"note:{entry.occasion}", carding.OCCASION_SECONDS)


async def _whisper(kit: Kit, entry: Whisper, change: Change) -> None:
    """Answer where they acted, or failing that in their DM."""
    body = kit.look.message(entry.note)
    with suppress(SlackRefusedError):
        if entry.url:
            return await kit.slack.respond(entry.url, body)
        if place := entry.place:
            where = {"channel": place.channel, "thread_ts": place.thread_ts}
            await kit.slack.call("chat.postEphemeral", user=entry.user, **where, **body)
            return None
    return change.push(PostNote(to=Place(channel=entry.user), note=entry.note))


async def _show(kit: Kit, entry: Show) -> None:
    drawn = await screens.draw(kit, entry, patient=True)
    try:
        if entry.what == "home":
            await kit.slack.call("views.publish", user_id=entry.user, view=drawn)
        else:
            await kit.slack.respond(entry.url, drawn, replace=entry.replace)
    except SlackRefusedError as error:
        log.warning("list.not_shown", user=entry.user, cause=str(error))


async def _give_up(kit: Kit, entry: Entry, lease: Lease, error: SlackRefusedError) -> None:
    """Park what Slack will not take, and tell the person who waits for it."""
    if error.code in TOKEN_ERRORS:
        return await park(kit.store, lease, f"{BAD_TOKEN}: {error.code}")
    change, waiter = Change(), None
    failed = Event(at=kit.store.clock(), event="post.failed", details={"cause": error.code})
    if isinstance(entry, PostCard) and (request := await kit.store.get(Request, entry.request)):
        waiter = request.requester
        failed = failed.but(request=request.id, thread=request.thread, tool=request.ask.tool)
    elif isinstance(entry, PostReply) and (thread := await _thread_at(kit, entry.to)):
        waiter = thread.requester
        failed = failed.but(thread=thread.id)
    if waiter and isinstance(entry, Post):
        text = "Slack would not let me post {what} for you ({code}). See $command for what waits."
        what = "a card" if isinstance(entry, PostCard) else "a reply"
        change.push(PostNote(to=Place(channel=waiter), note=note(text, what=what, code=error.code)))
    change.events.append(failed)
    return await park(kit.store, lease, str(error), change)


async def _thread_at(kit: Kit, place: Place) -> Thread | None:
    alias = await kit.store.get(Alias, thread_id(place))
    return await kit.store.get(Thread, alias.thread if alias else thread_id(place))
