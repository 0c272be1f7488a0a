"""The two places where the demo's bot can live: a process of its own, or the demo's."""

import asyncio
import json
import os
import signal
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from bot.policy.loader import load_policy
from nodgate.demo.replica import DemoSettings
from store.database import Store
from store.errors import NodgateError

STOP_LIMIT = timedelta(seconds=3)


class Host(ABC):
    """Starts and stops the demo's bot."""

    _crash_in_words: str

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._stopping = self._closed = False

    def start(self) -> "asyncio.Task[None]":
        """Start the bot. The task ends, with a NodgateError, only if the bot fails."""
        if self._closed:
            raise NodgateError("The demo is stopping.")
        self._task, self._stopping = asyncio.create_task(self._run()), False
        return self._task

    async def crash(self) -> str:
        """Stop the bot as abruptly as this host can. Returns what was done, in words."""
        await self._stop()
        return self._crash_in_words

    async def close(self) -> None:
        """Stop the bot for good, even in the middle of a restart."""
        self._closed = True
        await self._stop()

    async def _stop(self) -> None:
        if not self._task:
            return
        if not self._stopping:  # A second cancel would cut the bot's clean-up short.
            self._stopping = True
            self._task.cancel()
        await asyncio.shield(asyncio.gather(self._task, return_exceptions=True))

    @abstractmethod
    async def _run(self) -> None: ...


class OwnProcess(Host):
    """Runs the bot as a child process, so that a restart is a real `kill -9`."""

    def __init__(self, settings: dict[str, Any], folder: Path) -> None:
        super().__init__()
        self._settings, self._problem = settings, folder / "problem.txt"

    async def _run(self) -> None:
        self._problem.unlink(missing_ok=True)
        process = await asyncio.create_subprocess_exec(
            # -P keeps a bot.py in the working folder from shadowing our package.
            *(sys.executable, "-P", "-m", "nodgate.demo.replica"),
            *(json.dumps(self._settings), str(self._problem)),
            stdin=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        self._crash_in_words = f"kill -9 {process.pid}"
        try:
            code = await process.wait()
        finally:
            if self._closed:
                with suppress(ProcessLookupError, TimeoutError):
                    process.terminate()
                    await asyncio.wait_for(process.wait(), STOP_LIMIT.total_seconds())
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        if self._problem.exists():
            raise NodgateError(self._problem.read_text("utf-8"))
        raise NodgateError(f"The bot stopped with exit code {code}; its output is above.")


class SameProcess(Host):
    """Runs the bot in the demo's process, since no other can reach a store in memory."""

    def __init__(self, settings: dict[str, Any], store: Store) -> None:
        super().__init__()
        self._settings, self._store = DemoSettings(**settings), store
        self._crash_in_words = "stopped the bot, but not its process, which holds the store"

    async def _run(self) -> None:
        from nodgate.server.assembly import serving

        policy = load_policy(self._settings.nodgate_policy)
        agent = self._settings.load_agent()
        async with serving(self._settings, self._store, agent, policy) as server:
            server.grace = STOP_LIMIT.total_seconds()
            await asyncio.Event().wait()
