"""Running a blocking call beside its caller."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a thread of its own.

    A pool will not do: a few waits for a person would fill it, and hold up the program's exit.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def run(work: Callable[[], T]) -> T:
    """Await `work`, which goes on in its thread if the caller is cancelled."""
    import asyncio  # Slow to load, and a hook starts before each tool call.

    return await asyncio.wrap_future(start(work))
