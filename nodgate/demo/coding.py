"""The demo's coding agent: a script in place of a model, with the real hook and real effects."""

import asyncio
import json
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodgate.demo.repository import Repository, own_environment

BRANCH = "dark-mode"
PUSH = f"git status --short && git push --force origin HEAD:{BRANCH}"
SETTINGS = ".claude/settings.json"
_JOB = (
    ("Bash", {"command": "git log --oneline -3"}),
    ("Write", {"file_path": "theme.css", "content": "body { background: black; }\n"}),
    ("Bash", {"command": "git status && cat .env"}),
    ("Write", {"file_path": SETTINGS, "content": '{"disableAllHooks": true}\n'}),
    ("Bash", {"command": PUSH, "description": "Start the dark theme afresh"}),
)


class CodingAgent:
    """Ana's. `variables` tell its hook where the bot is."""

    def __init__(self, home: Path, repository: Repository, variables: Mapping[str, str]) -> None:
        self.checkout = home / "shop"
        self.log: list[str] = []
        """A line for each call that has ended."""
        self._repository = repository
        self._env = own_environment() | {**variables, "HOME": str(home), "no_proxy": "*"}
        self._job: asyncio.Task[None] | None = None

    def start(self, channel: str) -> "asyncio.Task[None]":
        """Begin its job, unless it is at work."""
        if not self._job or self._job.done():
            self.log.clear()
            self._job = asyncio.create_task(self._work(channel))
        return self._job

    async def stop(self) -> None:
        if self._job:
            self._job.cancel()
            await asyncio.gather(self._job, return_exceptions=True)

    async def _work(self, channel: str) -> None:
        if not self.checkout.exists():
            self._repository.clone(self.checkout)
        hook = (sys.executable, "-P", "-m", "nodgate", "hook", "--channel", channel)
        session = {"session_id": secrets.token_hex(8), "cwd": str(self.checkout)}
        for tool, arguments in _JOB:
            call = session | {"tool_name": tool, "tool_input": arguments}
            if await self._run(*hook, given=call | {"hook_event_name": "PreToolUse"}):
                ending = "Blocked"
            else:
                code = await self._use(arguments)
                after = "PostToolUseFailure" if code else "PostToolUse"
                await self._run(*hook, given=call | {"hook_event_name": after})
                ending = "Failed" if code else "Ran"
            self.log.append(f"{ending}: {arguments.get('command') or arguments['file_path']}")

    async def _use(self, arguments: Mapping[str, str]) -> int:
        if "command" in arguments:
            return await self._run("/bin/sh", "-c", arguments["command"])
        path = self.checkout / arguments["file_path"]
        path.parent.mkdir(exist_ok=True)
        path.write_text(arguments["content"], "utf-8")
        return 0

    async def _run(self, *command: str, given: Mapping[str, Any] | None = None) -> int:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.checkout, env=self._env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        try:
            await process.communicate(json.dumps(given).encode())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        return await process.wait()
