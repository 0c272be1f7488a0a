"""Commands that come at the same time share a round trip, and Redis's sync to disk."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from store.errors import StoreUnavailableError

Command = tuple[str | bytes | int | float, ...]
"""A name, and its arguments."""
Waiter = tuple[Command, "asyncio.Future[Any]"]
SENDERS = 2
MOST = 64


class Pipelining:
    def __init__(self, send: Callable[[list[Command]], Awaitable[list[Any]]]) -> None:
        """`send` returns a reply or an exception for each command, or raises for them all."""
        self._send = send
        self._waiting: list[Waiter] = []
        self._senders: set[asyncio.Task[None]] = set()

    async def call(self, command: Command) -> Any:
        """A command that is cancelled while it waits for its turn is never sent."""
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((command, reply))
        if not self._senders or (len(self._waiting) == 1 and len(self._senders) < SENDERS):
            self._start()
        return await reply

    def _start(self) -> None:
        sender = asyncio.create_task(self._drain())
        self._senders.add(sender)
        sender.add_done_callback(self._ended)

    def _ended(self, sender: "asyncio.Task[None]") -> None:
        self._senders.remove(sender)
        if sender.cancelled():
            self._fail([], _interrupted())
        elif self._waiting and not self._senders:
            self._start()

    async def _drain(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting[:MOST], self._waiting[MOST:]
            if not (taken := [waiter for waiter in taken if not waiter[1].done()]):
                continue
            try:
                _answer(taken, await self._send([command for command, _ in taken]))
            except Exception as error:
                self._fail(taken, error)
            except asyncio.CancelledError:
                self._fail(taken, _interrupted())
                raise

    def _fail(self, taken: list[Waiter], error: Exception) -> None:
        """Those behind fail too: they would only wait as long for the same failure."""
        taken, self._waiting = taken + self._waiting, []
        _answer(taken, [error] * len(taken))


def _interrupted() -> StoreUnavailableError:
    return StoreUnavailableError("A call to Redis was interrupted; try again.")


def _answer(taken: list[Waiter], results: list[Any]) -> None:
    for (_, reply), result in zip(taken, results, strict=True):
        if not reply.done():
            (reply.set_exception if isinstance(result, Exception) else reply.set_result)(result)
