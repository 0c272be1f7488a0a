"""Running a blocking call beside its caller.

A pool will not do: a few waits for a person would fill it, and hold up the program's exit. And a
hook, which starts before each tool call, has no time to load `concurrent.futures` or `asyncio`.
"""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    """Runs `work` in a thread of its own, and afterwards `then`."""

    def __init__(self, work: Callable[[], T], then: Callable[[], object] = lambda: None) -> None:
        self._ended = threading.Event()
        self._error: BaseException | None = None

        def run() -> None:
            try:
                self._value = work()
            except BaseException as error:
                self._error = error
            self._ended.set()
            then()

        threading.Thread(target=run, daemon=True).start()

    def result(self, seconds: float | None = None) -> T:
        """Return or raise what `work` did. Raises TimeoutError if it takes longer."""
        if not self._ended.wait(seconds):
            raise TimeoutError
        if self._error:
            raise self._error
        return self._value


async def run(work: Callable[[], T]) -> T:
    """Await `work`, which goes on in its thread if the caller is cancelled."""
    import asyncio
    from concurrent.futures import Future

    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()
    job = Job(work, lambda: ended.set_result(None))
    await asyncio.wrap_future(ended)
    return job.result()
