"""Trying a write again."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from store.errors import ConflictError, StoreUnavailableError

T = TypeVar("T")


async def retry_on_conflict(attempt: Callable[[], Awaitable[T]]) -> T:
    """Load, apply a rule and commit, again and again until nobody else got in between."""
    give_up, pause = time.monotonic() + 30, 0.001
    while True:
        try:
            return await attempt()
        except ConflictError:
            if time.monotonic() > give_up:
                raise
        await asyncio.sleep(random.uniform(0, pause))  # Or rivals would collide in step.
        pause = min(pause * 2, 0.1)


async def retry_while_down(write: Callable[[], Awaitable[T]], patience: timedelta) -> T:
    """Sit out a restart of Redis, for a write about something that has already happened."""
    give_up = time.monotonic() + patience.total_seconds()
    while True:
        try:
            return await write()
        except StoreUnavailableError:
            if time.monotonic() > give_up:
                raise
            await asyncio.sleep(0.2)
