"""Posting cards and summaries, and keeping every copy true."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import structlog

from bot.approvals import posted_cards
from bot.rules.roster import LookupFailedError
from handlers.outbox import post_once
from handlers.slack.client import (
    TOKEN_ERRORS,
    Payload,
    SlackBusyError,
    SlackError,
    SlackRefusedError,
)
from handlers.slack.context import SlackContext
from handlers.views import cards, summaries
from store.change import Change, Lease
from store.errors import LeaseLostError, NodgateError, StoreUnavailableError
from store.records.events import AuditEvent
from store.records.outbox import Post, PostCard, PostSummary, UpdateCards
from store.records.requests import Batch, PostedCard, Request, Status
from store.retries import retry_while_down

log = structlog.get_logger()
OCCASION_SECONDS = 24 * 3600
_AT_ONCE = 8


async def post_card(context: SlackContext, entry: PostCard, lease: Lease) -> None:
    request = await context.store.get(Request, entry.request)
    if request and not entry.reader:
        await _post(context, entry, lease, request, [request])
    elif request and entry.reader and _still_concerns(request, entry, lease):
        await _ping(context, entry, lease, request, entry.reader)
    else:
        await context.store.commit(Change(urgent=lease.urgent).finish(lease))


def _still_concerns(request: Request, entry: PostCard, lease: Lease) -> bool:
    if lease.attempt > 1 and entry.why != "reminder":
        return True  # It may be there already, with buttons that must come off.
    return request.status is (Status.UNKNOWN if entry.why == "unknown" else Status.PENDING)


async def post_summary(context: SlackContext, entry: PostSummary, lease: Lease) -> None:
    batch, requests = await _load(context, Batch.table, entry.batch)
    if batch and requests:
        await _post(context, entry, lease, batch, requests)
    else:
        await context.store.commit(Change().finish(lease))


async def _ping(
    context: SlackContext, entry: PostCard, lease: Lease, request: Request, reader: str
) -> None:
    """A DM. The requests of a bundle share one for each occasion."""
    owner: Request | Batch = request
    requests, occasion = [request], None
    if request.bundle and entry.why != "unknown" and not request.edit:
        occasion = f"ping:{request.bundle}:{reader}:{entry.round}"
        if await context.store.cooldown_left(occasion) and lease.attempt == 1:
            await context.store.commit(Change(urgent=lease.urgent).finish(lease))
            return
        batch, bundled = await _load(context, Batch.table, request.bundle)
        owner, requests = (batch, bundled) if batch else (request, requests)
    try:
        await _check_reachable(context, reader)
        if occasion:
            await context.store.set_cooldown(occasion, OCCASION_SECONDS)
        if entry.why == "reminder":
            await _remind(context, entry, lease, owner, requests)
        else:
            await _post(context, entry, lease, owner, requests, reader, entry.why)
    except (SlackBusyError, SlackRefusedError) as error:
        if isinstance(error, SlackBusyError) or error.code in TOKEN_ERRORS:
            if occasion:
                await context.store.set_cooldown(occasion, 0)
            raise
        log.warning("card.undelivered", request=request.id, reader=reader, cause=error.code)
        await posted_cards.mark_unreachable(
            context.services, lease, [r.id for r in requests], reader, error.code
        )


async def _check_reachable(context: SlackContext, reader: str) -> None:
    """Slack takes a DM for a deactivated person without complaint, so ask first."""
    with suppress(LookupFailedError):
        person = await context.directory.person(reader)
        if not person or not person.active or person.kind == "bot":
            raise SlackRefusedError("users.info", "user_disabled" if person else "user_not_found")


async def _remind(
    context: SlackContext,
    entry: PostCard,
    lease: Lease,
    owner: Request | Batch,
    requests: Sequence[Request],
) -> None:
    pending = [request for request in requests if entry.reader in request.asked] or requests
    theirs = [copy for copy in owner.copies if copy.reader == entry.reader]
    link = (
        context.renderer.link("Open the card", theirs[-1].channel, theirs[-1].ts)
        if theirs
        else cards.thread_link(pending[0], context.renderer)
    )
    message = cards.reminder(pending[0], context.renderer, link, others=len(pending) - 1)
    label = {"table": owner.table, "id": owner.id, "reader": entry.reader}
    await post_once.post(context.slack, entry, message, again=lease.attempt > 1, label=label)
    await context.store.commit(Change(urgent=lease.urgent).finish(lease))


async def _post(
    context: SlackContext,
    entry: Post,
    lease: Lease,
    owner: Request | Batch,
    requests: Sequence[Request],
    reader: str | None = None,
    why: str = "",
) -> None:
    message = await _draw(context, owner, requests, reader, why)
    label = {"table": owner.table, "id": owner.id, "shows": posted_cards.state_hash(requests)}
    label |= {"reader": reader, "why": why} if reader else {}
    channel, ts, earlier = await post_once.post(
        context.slack, entry, message, again=lease.attempt > 1, label=label
    )
    copy = PostedCard(channel=channel, ts=ts, reader=reader, why=why)
    await posted_cards.record_copy(
        context.services, lease, owner, copy, () if earlier else requests
    )


async def on_own_message(context: SlackContext, event: Payload) -> None:
    """Slack tells us of our own posts, which finds a card whose post's reply was lost."""
    label = post_once.label_of(context.slack, event)
    if "shows" in label:
        why, reader = label.get("why", ""), label.get("reader")
        copy = PostedCard(channel=event["channel"], ts=event["ts"], reader=reader, why=why)
        await posted_cards.track_found_card(
            context.services, label["table"], label["id"], copy, label["shows"]
        )


async def repaint(context: SlackContext, entry: UpdateCards, lease: Lease) -> None:
    """Draw the current record on its copies, which answers every repaint queued so far."""
    owner, requests = await _load(context, entry.table, entry.id)
    change = Change(urgent=False).finish(lease, count=lease.length)
    left: list[PostedCard] = []
    failure: NodgateError | None = None
    if owner and requests:
        targets = owner.copies if entry.only is None or lease.length > 1 else entry.only
        for start in range(0, len(targets), _AT_ONCE):
            some = targets[start : start + _AT_ONCE]
            drawn = [(c, await _draw(context, owner, requests, c.reader, c.why)) for c in some]
            errors = await asyncio.gather(*(_update(context, *update) for update in drawn))
            for copy, error in zip(some, errors, strict=True):
                if isinstance(error, SlackRefusedError) and error.code not in TOKEN_ERRORS:
                    change.events.append(_not_updated(context, requests[0], copy, error))
                elif error:
                    left.append(copy)
                    failure = error
        if len(left) < len(targets):
            failure = None
    if failure:
        change = Change(lease=lease)  # It only asks whether the lease still holds.
    elif left:
        change.requeued.append(entry.evolve(only=tuple(left)))

    async def conclude() -> None:
        try:
            await context.store.commit(change)
        except LeaseLostError:
            # What was just drawn, even by a call that failed, may have covered something newer.
            await context.services.queue(entry.evolve(only=None))

    await retry_while_down(conclude, posted_cards.PATIENCE)
    if failure:
        raise failure


def _not_updated(
    context: SlackContext, request: Request, copy: PostedCard, error: SlackError
) -> AuditEvent:
    log.warning("slack.refused", channel=copy.channel, ts=copy.ts, cause=str(error))
    return AuditEvent(
        at=context.store.clock(),
        event="card.not_updated",
        request=request.id,
        thread=request.thread,
        tool=request.ask.tool,
        details={"channel": copy.channel, "cause": error.code},
    )


async def _update(context: SlackContext, copy: PostedCard, message: Payload) -> NodgateError | None:
    try:
        await context.slack.call(
            "chat.update", channel=copy.channel, ts=copy.ts, parse="none", **message
        )
    except (SlackError, StoreUnavailableError) as error:
        return error
    return None


async def _load(
    context: SlackContext, table: str, id: str
) -> tuple[Request | Batch | None, list[Request]]:
    if table == Request.table:
        request = await context.store.get(Request, id)
        return request, [request] if request else []
    batch = await context.store.get(Batch, id)
    return batch, await context.store.get_many(Request, batch.requests if batch else ())


async def _draw(
    context: SlackContext,
    owner: Request | Batch,
    requests: Sequence[Request],
    reader: str | None,
    why: str,
) -> Payload:
    if isinstance(owner, Request):
        return cards.card(
            owner, await context.with_names(cards.named_on(owner)), reader=reader, why=why
        )
    renderer = await context.with_names(summaries.named_on(requests))
    return summaries.summary(owner, requests, renderer, reader=reader, why=why)
