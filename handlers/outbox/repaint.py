"""Redrawing the copies of a request or a batch."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

import structlog

from bot.requests import recovery
from handlers.outbox import cards, layout, post_once, repaint_plan
from handlers.outbox.outcomes import Job, Outcome, Sent, outcome_of
from handlers.outbox.repaint_plan import Repaint
from handlers.slack.client import CallRefusedError, Payload, SlackBusyError, SlackError
from handlers.slack.context import SlackContext
from handlers.slack.pacing import sending_as
from handlers.slack.schedule import Priority
from store import latest
from store.change import Change
from store.errors import NodgateError, StoreUnavailableError
from store.records.outbox import UpdateCards
from store.records.requests import PostedCard, Request

log = structlog.get_logger()
URLS_AVOIDED_FOR = timedelta(minutes=10)
"""After a 429, which shows that Slack counts response URLs against some limit after all."""


async def repaint(context: SlackContext, entry: UpdateCards, job: Job) -> Outcome:
    if entry.table == Request.table:
        await recovery.check(context.services, entry.id)  # Before we draw over what it showed.
    if not (work := await repaint_plan.plan(context.store, entry, job)):
        return Sent(count=len(job.entries))
    is_unattended = all(map(_ended_by_itself, work.subject.requests))
    with sending_as(Priority.UNATTENDED) if is_unattended else nullcontext():
        failure = await _draw_each(context, work, list(work.awaited))
    if not isinstance(failure, SlackBusyError):
        with sending_as(work.later_priority):
            failure = await _draw_each(context, work, list(work.later)) or failure

    async def draw_again(change: Change) -> None:
        """What was just drawn, even by a call that failed, may have covered something newer."""
        change.push(UpdateCards(table=entry.table, id=entry.id))

    if failure and not work.advanced:
        return replace(outcome_of(failure), if_overtaken=draw_again)
    return replace(repaint_plan.conclude(context.store, entry, job, work), if_overtaken=draw_again)


def _ended_by_itself(request: Request) -> bool:
    """Whether an API caller or a rule settled it. A caller can do that to hundreds at once."""
    decision = request.decision
    return bool(not request.has_agent and decision and (decision.grant or not decision.by))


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
        except CallRefusedError as error:
            log.warning("slack.refused", channel=copy.channel, ts=copy.ts, cause=str(error))
            work.refused.append((copy, error.code))
            work.cross_off(copy)
        except (SlackError, StoreUnavailableError) as error:
            failure = error
    return failure


async def _draw(context: SlackContext, work: Repaint, copy: PostedCard) -> None:
    message, _ = await cards.draw(context, work.subject, copy.channel, copy.reader, copy.why)
    label = post_once.metadata(cards.label_for(work.subject, copy.reader, copy.why))
    if not await _replace(context, work, copy, message | label):
        where = {"channel": copy.channel, "ts": copy.ts}
        await layout.send(context.slack, "chat.update", message, parse="none", **where, **label)


async def _replace(context: SlackContext, work: Repaint, copy: PostedCard, drawn: Payload) -> bool:
    """Redraw a pressed copy through its response URL, which spares a `chat.update`."""
    if not (press := work.press_on(copy)) or await latest.get(context.store, "response_url"):
        return False
    work.used, work.advanced = press, True
    try:
        await context.slack.replace_pressed(press.url, drawn | post_once.LITERAL)
    except SlackError as error:
        log.warning("slack.url_failed", channel=copy.channel, ts=copy.ts, cause=str(error))
        if isinstance(error, SlackBusyError):
            await latest.put(context.store, "response_url", "avoided", URLS_AVOIDED_FOR)
        return False
    return True
