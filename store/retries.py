"""Trying a write again."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from store.errors import StoreUnavailableError

T = TypeVar("T")


async def retry_while_down(write: Callable[[], Awaitable[T]], patience: timedelta) -> T:
    """Sit out a restart of Redis, for a write about something that has already happened."""
    give_up = time.monotonic() + patience.total_seconds()
    while True:
        try:
            return await write()
        except StoreUnavailableError:
            if time.monotonic() >= give_up:
                raise
            await asyncio.sleep(0.2)
