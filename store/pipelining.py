"""Commands that come at the same time share a round trip, and Redis's sync to disk."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

Command = Sequence[str | int | float]
SENDERS = 2
MOST = 64


class Pipelining:
    def __init__(self, send: Callable[[list[Command]], Awaitable[list[Any]]]) -> None:
        """`send` returns a reply or an exception for each command, or raises for them all."""
        self._send = send
        self._waiting: list[tuple[Command, asyncio.Future[Any]]] = []
        self._senders: set[asyncio.Task[None]] = set()

    async def call(self, command: Command) -> Any:
        """A command that is cancelled while it waits for its turn is never sent."""
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((command, reply))
        if len(self._senders) < SENDERS and len(self._waiting) == 1:
            self._senders.add(asyncio.create_task(self._drain()))
        return await reply

    async def _drain(self) -> None:
        try:
            while self._waiting:
                taken, self._waiting = self._waiting[:MOST], self._waiting[MOST:]
                if taken := [waiter for waiter in taken if not waiter[1].done()]:
                    await self._answer(taken)
        finally:
            self._senders.discard(asyncio.current_task())

    async def _answer(self, taken: list[tuple[Command, "asyncio.Future[Any]"]]) -> None:
        try:
            results = await self._send([command for command, _ in taken])
        except Exception as error:
            # Those behind would only wait as long for the same failure.
            taken, self._waiting = taken + self._waiting, []
            results = [error] * len(taken)
        for (_, reply), result in zip(taken, results, strict=True):
            if not reply.done():
                (reply.set_exception if isinstance(result, Exception) else reply.set_result)(result)
