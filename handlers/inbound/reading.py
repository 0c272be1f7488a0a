"""The dialog that comes before a yes from a view that left something out."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from bot.requests import unread
from bot.requests.decisions import on_summary
from bot.requests.form_checks import LOOK_UP_TIME
from bot.rules import votes
from bot.rules.remarks import Unread
from bot.rules.roster import LookupFailedError
from handlers.slack.context import SlackContext
from handlers.views import cards, modals, rows, summaries, timeline
from handlers.views.blocks import Block
from handlers.views.mentions import mentioned_in
from store.records.actions import BatchAction, CardAction
from store.records.requests import Batch, Request, Status

_ROOMS = {
    "card": cards.ARGUMENTS_ROOM,
    "details": cards.ARGUMENTS_ROOM,
    "request": timeline.CALL_ROOM,
}
"""How much of a call each surface shows. The others are lists."""


async def waiting_for(context: SlackContext, action: CardAction) -> list[Request]:
    """The requests that a yes would decide; none if its view showed another version of them."""
    if isinstance(action, BatchAction):
        batch = await context.store.get(Batch, action.subject)
        found = await context.store.get_many(Request, batch.requests if batch else ())
        waiting = [one for one in on_summary(action, found) if one.status is Status.PENDING]
        return waiting if action.seen == votes.summary_version(waiting) else []
    request = await context.store.get(Request, action.subject)
    is_open = request and request.status is Status.PENDING
    return [request] if request and is_open and action.seen == votes.card_version(request) else []


def is_cut(context: SlackContext, requests: Sequence[Request], surface: str) -> bool:
    if surface == "batch":
        return bool(requests) and not summaries.body(requests, context.renderer)[1]
    room = _ROOMS.get(surface, rows.ROW_ROOM)
    return any(cards.call_section(one, context.renderer, room)[1] for one in requests)


async def dialog(
    context: SlackContext, action: CardAction, requests: Sequence[Request]
) -> Block | None:
    """Draw it, unless there is nothing more to read, or this person's yes would be refused."""
    found = await unread.find(context.store, action, requests)
    if not (found and await _may_answer(context, action.by, requests)):
        return None
    return await draw(context, requests, found)


async def draw(
    context: SlackContext, requests: Sequence[Request], found: Unread, page: int = 0
) -> Block:
    named = mentioned_in(" ".join(line.text for line in found.lines))
    renderer = context.renderer
    with suppress(TimeoutError):
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds() / 2):
            renderer = await context.with_names([*named, *cards.mentioned_by(requests[0])])
    return modals.approval(requests, found, renderer, page)


async def _may_answer(context: SlackContext, user: str, requests: Sequence[Request]) -> bool:
    rosters = context.services.rosters()
    try:
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds()):
            seats = [await rosters.apply(partial(votes.seat_of, r, user)) for r in requests]
    except (TimeoutError, LookupFailedError):
        return any(user in request.routing.asked for request in requests)
    return any(seats)
