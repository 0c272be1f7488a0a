"""The dialog that comes before a yes from a view that left something out."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bot.requests import attachments, decisions, unread
from bot.requests.form_checks import LOOK_UP_TIME
from bot.rules import votes
from bot.rules.remarks import Unread
from bot.rules.roster import LookupFailedError
from bot.text.mentions import mentioned_in
from bot.text.redaction import scrub
from handlers.inbound.presses import Press
from handlers.slack.context import SlackContext
from handlers.views import cards, modals, rows, summaries, timeline
from handlers.views.blocks import Block, Renderer
from handlers.views.pages import CallPage
from store.records.actions import BatchAction, CardAction
from store.records.requests import Request, Status
from store.snapshot import Snapshot

_ROOMS = {
    "card": cards.ARGUMENTS_ROOM,
    "details": cards.ARGUMENTS_ROOM,
    "request": timeline.CALL_ROOM,
}
"""How much of a call each surface shows. The others are lists."""


def waiting_for(action: CardAction, found: Snapshot) -> list[Request]:
    """The requests that a yes would decide; none if its view showed another version of them."""
    waiting = [one for one in decisions.shown_to(action, found) if one.status is Status.PENDING]
    if isinstance(action, BatchAction):
        return waiting if action.seen == votes.summary_version(waiting) else []
    return [one for one in waiting if action.seen == votes.card_version(one)]


def is_cut(context: SlackContext, press: Press, action: CardAction, found: Snapshot) -> bool:
    requests = waiting_for(action, found)
    if not requests or (press.surface, press.detail) == ("details", modals.WHOLE):
        return False
    if press.surface == "batch":
        return not summaries.body(requests, context.renderer)[1]
    room = _ROOMS.get(press.surface, rows.ROW_ROOM)
    return cards.call_section(requests[0], context.renderer, room)[1]


async def dialog(context: SlackContext, action: CardAction, found: Snapshot) -> Block | None:
    """Draw it, unless there is nothing more to read, or this person's yes would be refused."""
    requests = waiting_for(action, found)
    missed = unread.find(found, action, requests)
    if not (missed and await _may_answer(context, action.by, requests)):
        return None
    secrets = await unread.secrets_around(context.store, requests)
    lines = [line.evolve(text=scrub(line.text, secrets)) for line in missed.lines]
    return await draw(context, requests, replace(missed, lines=lines))


async def draw(
    context: SlackContext, requests: Sequence[Request], found: Unread, page: int = 0
) -> Block:
    named = mentioned_in(" ".join(line.text for line in found.lines))
    renderer = await with_names(context, [*named, *cards.mentioned_by(requests[0])])
    return modals.approval(await page_of(context, requests, page), found, renderer)


async def page_of(context: SlackContext, requests: Sequence[Request], number: int) -> CallPage:
    return CallPage(requests, await attachments.load(context.store, requests[0]), number)


async def with_names(context: SlackContext, people: Sequence[str]) -> Renderer:
    """Look people up for as long as a modal can wait."""
    with suppress(TimeoutError):
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds() / 2):
            return await context.with_names(people)
    return context.renderer


async def _may_answer(context: SlackContext, user: str, requests: Sequence[Request]) -> bool:
    rosters = context.services.rosters()
    try:
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds()):
            seats = [await rosters.apply(partial(votes.seat_of, r, user)) for r in requests]
    except (TimeoutError, LookupFailedError):
        return any(user in request.routing.asked for request in requests)
    return any(seats)
