"""Keeping work on a big call off the event loop, where a press would have to wait for it."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pydantic_core import to_json

from store.records.asks import Ask

T = TypeVar("T")
BIG = 2**15
"""Bytes."""
_THREAD = ThreadPoolExecutor(1, "big-calls")
"""Only one, since each takes its share of the interpreter from the loop."""


async def aside(work: Callable[[], T]) -> T:
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_THREAD, contextvars.copy_context().run, work)


async def work_on(ask: Ask, work: Callable[[], T]) -> T:
    """Do it at once if the call is small, and otherwise aside."""
    return await aside(work) if len(to_json(ask.arguments)) > BIG else work()
