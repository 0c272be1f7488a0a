"""Codex skips a hook that nobody has trusted, without a word. Its own server records that trust."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from nodgate.commands.hook.events import Json
from nodgate.commands.hook.settings_file import is_ours
from store.errors import NodgateError

Ask = Callable[[str, Json], Awaitable[Json]]
_SECONDS_IN_ALL = 60


async def trust(settings: Path, count: int) -> None:
    """Trust nodgate's hooks in this file, and no others. Raises unless Codex will run them all."""
    async with _server() as ask:
        await _record(ask, settings, trusted=True)
        hooks = await _ours(ask, settings)
    if sum(hook["enabled"] and hook["trustStatus"] == "trusted" for hook in hooks) < count:
        raise NodgateError(
            "Codex would not run the hook. See that features.hooks is not false, that no managed "
            "setting forbids your own hooks, and with --project that Codex trusts this folder."
        )


async def forget(settings: Path) -> None:
    async with _server() as ask:
        await _record(ask, settings, trusted=False)


async def _record(ask: Ask, settings: Path, *, trusted: bool) -> None:
    edits = [
        {
            "keyPath": f"hooks.state.{json.dumps(hook['key'], ensure_ascii=False)}",
            "value": {"trusted_hash": hook["currentHash"]} if trusted else None,
            "mergeStrategy": "replace",
        }
        for hook in await _ours(ask, settings)
    ]
    if edits:
        await ask("config/batchWrite", {"edits": edits})


async def _ours(ask: Ask, settings: Path) -> list[Json]:
    (found,) = (await ask("hooks/list", {"cwds": [str(Path.cwd())]}))["data"]
    return [hook for hook in found["hooks"] if _is_ours_in(hook, settings)]


def _is_ours_in(hook: Json, settings: Path) -> bool:
    return is_ours(hook.get("command")) and Path(hook["sourcePath"]).resolve() == settings.resolve()


@asynccontextmanager
async def _server() -> AsyncIterator[Ask]:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    server = await asyncio.create_subprocess_exec(
        "codex", "app-server", stdin=pipe, stdout=pipe, stderr=nothing, limit=2**24
    )

    async def ask(method: str, params: Json) -> Json:
        assert server.stdin
        assert server.stdout
        server.stdin.write(
            f"{json.dumps({'id': 1, 'method': method, 'params': params})}\n".encode()
        )
        async for line in server.stdout:
            if "result" in (message := json.loads(line)):
                return dict(message["result"])
            if "error" in message:
                raise NodgateError(f"Codex refused {method}: {message['error']['message']}.")
        raise NodgateError("`codex app-server` stopped. Run it to see why.")

    try:
        async with asyncio.timeout(_SECONDS_IN_ALL):
            await ask("initialize", {"clientInfo": {"name": "nodgate", "version": "1"}})
            yield ask
    except TimeoutError:
        raise NodgateError("`codex app-server` did not answer.") from None
    finally:
        with suppress(ProcessLookupError):
            server.terminate()
        await server.wait()
