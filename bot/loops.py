"""Work that a replica does on the side, again and again."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

import structlog

from bot.rules.roster import LookupFailedError
from store.errors import StoreUnavailableError

log = structlog.get_logger()


async def repeat(
    step: Callable[[], Awaitable[bool | None]], pause: timedelta, failed: str, *, now: bool = False
) -> None:
    """Take the step after each pause, or at once if it says that more waits.

    Nothing ends the loop: a fault is logged as `failed`. The lane runners and the directory report
    an outage.
    """
    while True:
        await asyncio.sleep(0 if now else pause.total_seconds())
        now = False
        try:
            now = bool(await step())
        except (StoreUnavailableError, LookupFailedError):
            pass
        except Exception:
            log.exception(failed)


@asynccontextmanager
async def alongside(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run these for as long as the block lasts."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)
