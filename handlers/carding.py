"""Posting cards and summaries, and keeping every copy true."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import structlog

from bot import copies
from bot.rules.roster import LookupFailedError
from handlers import posting
from handlers.kit import Kit
from handlers.slack import (
    TOKEN_ERRORS,
    Payload,
    SlackBusyError,
    SlackError,
    SlackRefusedError,
)
from handlers.views import cards, summaries
from store.change import Change, Lease
from store.database import patiently
from store.entries import Post, PostCard, PostSummary, Repaint
from store.errors import LeaseLostError, NodgateError, StoreUnavailableError
from store.requests import Batch, Copy, Event, Request, Status

log = structlog.get_logger()
OCCASION_SECONDS = 24 * 3600
_AT_ONCE = 8


async def post_card(kit: Kit, entry: PostCard, lease: Lease) -> None:
    request = await kit.store.get(Request, entry.request)
    if request and not entry.reader:
        await _post(kit, entry, lease, request, [request])
    elif request and entry.reader and _still_concerns(request, entry, lease):
        await _ping(kit, entry, lease, request, entry.reader)
    else:
        await kit.store.commit(Change(urgent=lease.urgent).finish(lease))


def _still_concerns(request: Request, entry: PostCard, lease: Lease) -> bool:
    if lease.attempt > 1 and entry.why != "reminder":
        return True  # It may be there already, with buttons that must come off.
    return request.status is (Status.UNKNOWN if entry.why == "unknown" else Status.PENDING)


async def post_summary(kit: Kit, entry: PostSummary, lease: Lease) -> None:
    batch, requests = await _load(kit, Batch.table, entry.batch)
    if batch and requests:
        await _post(kit, entry, lease, batch, requests)
    else:
        await kit.store.commit(Change().finish(lease))


async def _ping(kit: Kit, entry: PostCard, lease: Lease, request: Request, reader: str) -> None:
    """A DM. The requests of a bundle share one for each occasion."""
    owner: Request | Batch = request
    requests, occasion = [request], None
    if request.bundle and entry.why != "unknown" and not request.edit:
        occasion = f"ping:{request.bundle}:{reader}:{entry.round}"
        if await kit.store.held_for(occasion) and lease.attempt == 1:
            await kit.store.commit(Change(urgent=lease.urgent).finish(lease))
            return
        batch, bundled = await _load(kit, Batch.table, request.bundle)
        owner, requests = (batch, bundled) if batch else (request, requests)
    try:
        await _check_reachable(kit, reader)
        if occasion:
            await kit.store.hold(occasion, OCCASION_SECONDS)
        if entry.why == "reminder":
            await _remind(kit, entry, lease, owner, requests)
        else:
            await _post(kit, entry, lease, owner, requests, reader, entry.why)
    except (SlackBusyError, SlackRefusedError) as error:
        if isinstance(error, SlackBusyError) or error.code in TOKEN_ERRORS:
            if occasion:
                await kit.store.hold(occasion, 0)
            raise
        log.warning("card.undelivered", request=request.id, reader=reader, cause=error.code)
        await copies.lose_reader(kit.desk, lease, [r.id for r in requests], reader, error.code)


async def _check_reachable(kit: Kit, reader: str) -> None:
    """Slack takes a DM for a deactivated person without complaint, so ask first."""
    with suppress(LookupFailedError):
        person = await kit.directory.person(reader)
        if not person or not person.active or person.kind == "bot":
            raise SlackRefusedError("users.info", "user_disabled" if person else "user_not_found")


async def _remind(
    kit: Kit, entry: PostCard, lease: Lease, owner: Request | Batch, requests: Sequence[Request]
) -> None:
    pending = [request for request in requests if entry.reader in request.asked] or requests
    theirs = [copy for copy in owner.copies if copy.reader == entry.reader]
    link = (
        kit.look.link("Open the card", theirs[-1].channel, theirs[-1].ts)
        if theirs
        else cards.thread_link(pending[0], kit.look)
    )
    message = cards.reminder(pending[0], kit.look, link, others=len(pending) - 1)
    await posting.post(kit.slack, entry, message, again=lease.attempt > 1)
    await kit.store.commit(Change(urgent=lease.urgent).finish(lease))


async def _post(
    kit: Kit,
    entry: Post,
    lease: Lease,
    owner: Request | Batch,
    requests: Sequence[Request],
    reader: str | None = None,
    why: str = "",
) -> None:
    message = await _draw(kit, owner, requests, reader, why)
    label = {"table": owner.table, "id": owner.id, "shows": copies.gist(requests)}
    label |= {"reader": reader, "why": why} if reader else {}
    channel, ts, earlier = await posting.post(
        kit.slack, entry, message, again=lease.attempt > 1, label=label
    )
    copy = Copy(channel=channel, ts=ts, reader=reader, why=why)
    await copies.record_copy(kit.desk, lease, owner, copy, () if earlier else requests)


async def on_own_message(kit: Kit, event: Payload) -> None:
    """Slack tells us of our own posts, which finds a card whose post's reply was lost."""
    label = posting.label_of(kit.slack, event)
    if "shows" in label:
        why, reader = label.get("why", ""), label.get("reader")
        copy = Copy(channel=event["channel"], ts=event["ts"], reader=reader, why=why)
        await copies.adopt(kit.desk, label["table"], label["id"], copy, label["shows"])


async def repaint(kit: Kit, entry: Repaint, lease: Lease) -> None:
    """Draw the current record on its copies, which answers every repaint queued so far."""
    owner, requests = await _load(kit, entry.table, entry.id)
    change = Change(urgent=False).finish(lease, count=lease.length)
    left: list[Copy] = []
    failure: NodgateError | None = None
    if owner and requests:
        targets = owner.copies if entry.only is None or lease.length > 1 else entry.only
        for start in range(0, len(targets), _AT_ONCE):
            some = targets[start : start + _AT_ONCE]
            drawn = [(c, await _draw(kit, owner, requests, c.reader, c.why)) for c in some]
            errors = await asyncio.gather(*(_update(kit, *update) for update in drawn))
            for copy, error in zip(some, errors, strict=True):
                if isinstance(error, SlackRefusedError) and error.code not in TOKEN_ERRORS:
                    change.events.append(_not_updated(kit, requests[0], copy, error))
                elif error:
                    left.append(copy)
                    failure = error
        if len(left) < len(targets):
            failure = None
    if failure:
        change = Change(lease=lease)  # It only asks whether the lease still holds.
    elif left:
        change.returned.append(entry.but(only=tuple(left)))

    async def conclude() -> None:
        try:
            await kit.store.commit(change)
        except LeaseLostError:
            # What was just drawn, even by a call that failed, may have covered something newer.
            await kit.desk.queue(entry.but(only=None))

    await patiently(conclude, copies.PATIENCE)
    if failure:
        raise failure


def _not_updated(kit: Kit, request: Request, copy: Copy, error: SlackError) -> Event:
    log.warning("slack.refused", channel=copy.channel, ts=copy.ts, cause=str(error))
    return Event(
        at=kit.store.clock(),
        event="card.not_updated",
        request=request.id,
        thread=request.thread,
        tool=request.ask.tool,
        details={"channel": copy.channel, "cause": error.code},
    )


async def _update(kit: Kit, copy: Copy, message: Payload) -> NodgateError | None:
    try:
        await kit.slack.call(
            "chat.update", channel=copy.channel, ts=copy.ts, parse="none", **message
        )
    except (SlackError, StoreUnavailableError) as error:
        return error
    return None


async def _load(kit: Kit, table: str, id: str) -> tuple[Request | Batch | None, list[Request]]:
    if table == Request.table:
        request = await kit.store.get(Request, id)
        return request, [request] if request else []
    batch = await kit.store.get(Batch, id)
    return batch, await kit.store.get_many(Request, batch.requests if batch else ())


async def _draw(
    kit: Kit, owner: Request | Batch, requests: Sequence[Request], reader: str | None, why: str
) -> Payload:
    if isinstance(owner, Request):
        return cards.card(owner, await kit.naming(cards.named_on(owner)), reader=reader, why=why)
    look = await kit.naming(summaries.named_on(requests))
    return summaries.summary(owner, requests, look, reader=reader, why=why)
