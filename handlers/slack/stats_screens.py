"""The figures in Slack: as the answer to an admin's command, and on their Home."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from datetime import timedelta

import structlog

from bot.queries import stats
from bot.queries.figures import read_span
from bot.text.dates import DateError, Period
from handlers.slack.client import SlackDownError, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.views import charts
from handlers.views import stats_page as views
from handlers.views.blocks import Block, rich
from store import latest

log = structlog.get_logger()

HOME_DAYS = 7

HOME_STAYS = timedelta(minutes=1)
"""Home is drawn again at every change, and would otherwise be counted as often."""

_MOST_PAGES = 10


async def answer(context: SlackContext, user: str, period: str) -> Block:
    now = context.store.clock().astimezone(await context.zone_of(user))
    try:
        span = await asyncio.to_thread(read_span, period, now=now)
    except DateError as error:
        usual = await answer(context, user, "")
        return usual | {"blocks": [rich(context.renderer.line(str(error))), *usual["blocks"]]}
    policy = context.services.policy
    found = await stats.gather(context.store, policy, *span, most_pages=_MOST_PAGES)
    return views.as_message(found, context.renderer)


async def for_home(context: SlackContext, user: str, *, is_redraw: bool) -> list[Block]:
    store, name = context.store, f"figures:{user}"
    if is_redraw and (drawn := await latest.get(store, name)):
        return list(json.loads(drawn))
    now = store.clock().astimezone(await context.zone_of(user))
    since = Period.around(now - timedelta(days=HOME_DAYS - 1), "day").start
    found = await stats.gather(store, context.services.policy, since, None, most_pages=_MOST_PAGES)
    blocks = views.on_home(found, context.renderer, HOME_DAYS)
    await latest.put(store, name, json.dumps(blocks), HOME_STAYS)
    return blocks


async def send_drawn(send: Callable[[Block], Awaitable[object]], layout: Block) -> None:
    """Send a message or a view, and again with its charts in text if Slack does not take them.

    A response URL names no cause, and may answer a layout that it refuses with any status.
    """
    try:
        await send(layout)
    except (SlackRefusedError, SlackDownError) as error:
        if (in_text := charts.in_text(layout)) == layout:
            raise
        log.info("slack.chart_refused", cause=error.code)
        await send(in_text)
