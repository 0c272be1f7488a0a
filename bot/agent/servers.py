"""The connections to MCP servers."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakKeyDictionary

from bot.agent import outcomes, private
from bot.agent.private import MCPTool
from store.errors import NodgateError

# JSON-RPC codes of the MCP SDK for a closed connection and for a time-out.
_LOST = {-32000, -32001, 408}

_locks: WeakKeyDictionary[MCPTool, asyncio.Lock] = WeakKeyDictionary()


@asynccontextmanager
async def connected(servers: Iterable[MCPTool]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for server in dict.fromkeys(servers):
            try:
                await stack.enter_async_context(server)
            except Exception as error:
                raise NodgateError(
                    f"Cannot connect to the MCP server {server.name}; check its command or URL "
                    f"({outcomes.explain(error)})."
                ) from error
        yield


async def revive(server: MCPTool) -> None:
    """Reconnect a server that has died, before a call is sent to it."""
    # Without the lock, a second reset would cut off the first caller's tool.
    async with _locks.setdefault(server, asyncio.Lock()):
        await private.revive(server)


def is_lost(error: BaseException) -> bool:
    """Whether the call was sent and no answer came."""
    return any(
        isinstance(cause, TimeoutError)
        or getattr(getattr(cause, "error", None), "code", None) in _LOST
        for cause in outcomes.causes(error)
    )
