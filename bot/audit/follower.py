"""Following the audit trail in the background, so that a commit pays for none of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from bot.audit import counting, indexing
from bot.audit.sealing import Sealer
from bot.loops import alongside, repeat
from bot.services import Services
from store.errors import NodgateError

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

    def trimming(forget: Callable[..., Awaitable[bool]]) -> Callable[[], Awaitable[bool]]:
        return lambda: forget(store, before=store.clock() - limits.audit_retention)

    count = partial(counting.count_page, store)
    index = partial(indexing.index_page, store, services.directory)
    with suppress(NodgateError):
        await sealer.seal()  # Every event of this release must come after the first seal.
    try:
        async with alongside(
            _follow(sealer.seal, sealer.trim, limits.tick * TICKS_A_SEAL),
            _follow(index, trimming(indexing.forget), limits.tick),
            _follow(count, trimming(counting.forget), limits.tick * TICKS_A_SEAL),
        ):
            yield
    finally:
        with suppress(NodgateError, TimeoutError):
            await asyncio.wait_for(sealer.seal(), LAST_SEAL_PATIENCE.total_seconds())


async def _follow(
    step: Callable[[], Awaitable[bool]], trim: Callable[[], Awaitable[bool]], pause: timedelta
) -> None:
    """Take the step again and again, and trim hourly. Each says whether more waits."""
    next_trim = 0.0

    async def both() -> bool:
        nonlocal next_trim
        if time.monotonic() >= next_trim and not await trim():
            next_trim = time.monotonic() + TRIM_EVERY.total_seconds()
        return await step() or time.monotonic() >= next_trim

    await repeat(both, pause, "audit.follower_failed", now=True)
