"""The two places where the demo's bot can live: a process of its own, or the demo's."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from bot.rules.policy_file import load_policy
from nodgate.demo.replica import DemoSettings
from store.database import Store
from store.errors import NodgateError

STOP_SECONDS = 3


class Host(Protocol):
    def start(self) -> "asyncio.Task[None]":
        """Start the bot. The task ends, with a NodgateError, only if the bot fails."""

    async def stop(self, *, crash: bool) -> str:
        """Returns what was done, in words."""


class OwnProcess:
    def __init__(self, settings: dict[str, Any], folder: Path) -> None:
        self._settings, self._problem = settings, folder / "problem.txt"
        self._task: asyncio.Task[None] | None = None
        self._pid, self._grace = 0, STOP_SECONDS

    def start(self) -> "asyncio.Task[None]":
        self._task = asyncio.create_task(self._run())
        return self._task

    async def stop(self, *, crash: bool) -> str:
        self._grace = 0 if crash else STOP_SECONDS
        await _cancel(self._task)
        return f"kill -9 {self._pid}"

    async def _run(self) -> None:
        self._problem.unlink(missing_ok=True)
        process = await asyncio.create_subprocess_exec(
            # -P keeps a bot.py in the working folder from shadowing our package.
            *(sys.executable, "-P", "-m", "nodgate.demo.replica"),
            *(json.dumps(self._settings), str(self._problem)),
            stdin=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        self._pid = process.pid
        try:
            code = await process.wait()
        finally:
            if self._grace:
                with suppress(ProcessLookupError, TimeoutError):
                    process.terminate()
                    await asyncio.wait_for(process.wait(), self._grace)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        if self._problem.exists():
            raise NodgateError(self._problem.read_text("utf-8"))
        raise NodgateError(f"The bot stopped with exit code {code}; its output is above.")


class SameProcess:
    """For a store in memory, which no other process can reach."""

    def __init__(self, settings: dict[str, Any], store: Store) -> None:
        self._settings, self._store = DemoSettings(**settings), store
        self._task: asyncio.Task[None] | None = None

    def start(self) -> "asyncio.Task[None]":
        self._task = asyncio.create_task(self._run())
        return self._task

    async def stop(self, *, crash: bool) -> str:
        await _cancel(self._task)
        return "stopped the bot, but not its process, which holds the store"

    async def _run(self) -> None:
        from nodgate.server import serving  # Slow to import, and a process of its own does it.

        policy = load_policy(self._settings.nodgate_policy)
        agent = self._settings.load_agent()
        async with serving(self._settings, self._store, agent, policy) as server:
            server.grace = STOP_SECONDS
            await asyncio.Event().wait()


async def _cancel(task: "asyncio.Task[None] | None") -> None:
    if task:
        task.cancel()
        await asyncio.shield(asyncio.gather(task, return_exceptions=True))
