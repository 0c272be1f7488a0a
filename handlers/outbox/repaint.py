"""Redrawing the copies of a request or a batch."""

from datetime import timedelta

import structlog

from bot.outbox.pacing import sending_as
from bot.requests import recovery, repaints
from bot.requests.repaints import Repaint
from bot.worker import finish
from handlers.outbox import cards, layout, post_once
from handlers.slack.client import (
    TOKEN_ERRORS,
    Payload,
    SlackBusyError,
    SlackError,
    SlackRefusedError,
)
from handlers.slack.context import SlackContext
from store.change import Lease
from store.errors import NodgateError, StoreUnavailableError
from store.records.outbox import UpdateCards
from store.records.requests import PostedCard, Request

log = structlog.get_logger()
URLS_AVOIDED_FOR = timedelta(minutes=10)
"""After a 429, which shows that Slack counts response URLs against some limit after all."""


async def repaint(context: SlackContext, entry: UpdateCards, lease: Lease) -> None:
    if entry.table == Request.table:
        await recovery.check(context.services, entry.id)  # Before we draw over what it showed.
    if not (work := await repaints.plan(context.store, entry, lease)):
        return await finish(context.store, lease, count=lease.length)
    failure = await _draw_each(context, work, list(work.awaited))
    if not isinstance(failure, SlackBusyError):
        with sending_as(work.later_priority):
            failure = await _draw_each(context, work, list(work.later)) or failure
    work.advanced |= failure is None
    await repaints.conclude(context.store, entry, lease, work)
    if failure and not work.advanced:
        raise failure
    return None


async def _draw_each(
    context: SlackContext, work: Repaint, copies: list[PostedCard]
) -> NodgateError | None:
    """Draw copies until the budget runs out, and return the last failure that may pass."""
    failure: NodgateError | None = None
    for copy in copies:
        try:
            await _draw(context, work, copy)
            work.cross_off(copy)
        except SlackBusyError as busy:
            return busy
        except (SlackError, StoreUnavailableError) as error:
            if isinstance(error, SlackRefusedError) and error.code not in TOKEN_ERRORS:
                log.warning("slack.refused", channel=copy.channel, ts=copy.ts, cause=str(error))
                repaints.give_up(context.store, work, copy, error.code)
            else:
                failure = error
    return failure


async def _draw(context: SlackContext, work: Repaint, copy: PostedCard) -> None:
    message = await cards.draw(context, work.subject, copy)
    label = post_once.metadata(cards.label_for(work.subject, copy.reader, copy.why))
    if not await _replace(context, work, copy, message | label):
        where = {"channel": copy.channel, "ts": copy.ts}
        await layout.send(context.slack, "chat.update", message, parse="none", **where, **label)


async def _replace(context: SlackContext, work: Repaint, copy: PostedCard, drawn: Payload) -> bool:
    """Redraw a pressed copy through its response URL, which spares a `chat.update`."""
    if not (press := work.press_on(copy)) or await context.store.cooldown_left("response_url"):
        return False
    work.used, work.advanced = press, True
    try:
        await context.slack.replace_pressed(press.url, drawn | post_once.LITERAL)
    except SlackError as error:
        log.warning("slack.url_failed", channel=copy.channel, ts=copy.ts, cause=str(error))
        if isinstance(error, SlackBusyError):
            await context.store.set_cooldown("response_url", URLS_AVOIDED_FOR.total_seconds())
        return False
    return True
