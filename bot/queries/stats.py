"""Gathering the figures: the stored counts, and the events that have come since."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from bot.audit import counting
from bot.audit.summaries import request_events
from bot.policy.model import Policy
from bot.queries.figures import Figures, add_up
from bot.requests.totals import fullness
from store import audit, figures
from store.database import Store
from store.records.tallies import Tally


async def gather(
    store: Store,
    policy: Policy | None,
    since: datetime,
    until: datetime | None,
    *,
    most_pages: float = math.inf,
) -> Figures:
    """It reads so many pages at most of the events that the bot has not counted yet."""
    now = store.clock().astimezone(since.tzinfo)
    counts = await figures.load(store, since, until or now)
    latest, pages = Counter[Tally](), 0
    async for page in audit.pages(store, audit.TRAIL, after=counts.last):
        if (pages := pages + 1) > most_pages:
            break
        events = request_events(await audit.with_payloads(store, page)).values()
        latest.update(counting.count(events, counts.open))

    def tallies() -> Iterator[tuple[Tally, int]]:
        for day in counts.days:
            yield from ((Tally.parse(text), int(count)) for text, count in day.items())
        yield from ((Tally.parse(text), 1) for text in counts.open.values())
        yield from latest.items()

    found = await asyncio.to_thread(add_up, tallies(), since, until, now)
    limits = await fullness(store, policy) if policy else ()
    return replace(found, limits=tuple(limits), is_behind=pages > most_pages)
