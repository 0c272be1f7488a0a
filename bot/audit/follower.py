"""Following the audit trail in the background, so that a commit pays for none of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import structlog

from bot.audit import counting, indexing
from bot.audit.sealing import Sealer
from bot.rules.roster import LookupFailedError
from bot.services import Services
from store.errors import NodgateError, StoreUnavailableError

log = structlog.get_logger()
TICKS_A_SEAL = 4
TRIM_EVERY = timedelta(hours=1)
LAST_SEAL_PATIENCE = timedelta(seconds=1)


@asynccontextmanager
async def following(
    services: Services, *, key: str, old_keys: Sequence[str]
) -> AsyncIterator[None]:
    """Seal, index, count and trim the trail during the block. Enter it before anything is served.

    The index has a loop of its own, so that sealing never waits for Slack.
    """
    store, limits = services.store, services.limits
    sealer = Sealer(
        store,
        key=key,
        old_keys=old_keys,
        retention=limits.audit_retention,
        quiet_retention=limits.quiet_retention,
    )

    async def forget() -> bool:
        return await indexing.forget(store, before=store.clock() - limits.audit_retention)

    async def uncount() -> bool:
        return await counting.forget(store, before=store.clock() - limits.audit_retention)

    count = partial(counting.count_page, store)
    index = partial(indexing.index_page, store, services.directory)
    with suppress(NodgateError):
        await sealer.seal()  # Every event of this release must come after the first seal.
    tasks = [
        asyncio.create_task(_follow(sealer.seal, sealer.trim, limits.tick * TICKS_A_SEAL)),
        asyncio.create_task(_follow(index, forget, limits.tick)),
        asyncio.create_task(_follow(count, uncount, limits.tick * TICKS_A_SEAL)),
    ]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        with suppress(NodgateError, TimeoutError):
            await asyncio.wait_for(sealer.seal(), LAST_SEAL_PATIENCE.total_seconds())


async def _follow(
    step: Callable[[], Awaitable[bool]], trim: Callable[[], Awaitable[bool]], pause: timedelta
) -> None:
    """Take the step again and again, and trim hourly. Each says whether more waits."""
    next_trim = 0.0
    while True:
        more = False
        try:
            if time.monotonic() >= next_trim and not await trim():
                next_trim = time.monotonic() + TRIM_EVERY.total_seconds()
            more = await step() or time.monotonic() >= next_trim
        except (StoreUnavailableError, LookupFailedError):
            pass  # The workers and the directory report these.
        except Exception:
            log.exception("audit.follower_failed")
        await asyncio.sleep(0 if more else pause.total_seconds())
