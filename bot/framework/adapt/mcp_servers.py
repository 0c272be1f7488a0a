"""The connections to MCP servers."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import RawAgent

from bot.framework.adapt import private_api, tool_results
from bot.framework.adapt.private_api import MCPTool
from store.errors import NodgateError

# The MCP SDK's error codes.
_CLOSED = -32000
_TIMED_OUT = (-32001, 408)
_PING_SECONDS = 5

_locks: WeakKeyDictionary[MCPTool, asyncio.Lock] = WeakKeyDictionary()


def of(agents: Iterable[RawAgent[Any]]) -> list[MCPTool]:
    return [server for agent in agents for server in agent.mcp_tools]


@asynccontextmanager
async def connected(servers: Iterable[MCPTool]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for server in dict.fromkeys(servers):
            try:
                await stack.enter_async_context(server)
            except Exception as error:
                raise NodgateError(
                    f"Cannot connect to the MCP server {server.name}; check its command or URL "
                    f"({tool_results.explain(error)})."
                ) from error
        yield


async def revive(server: MCPTool) -> None:
    """Reconnect a server that has died, before a call is sent. `is_connected` cannot tell."""
    # Without the lock, a second reset would cut off the first caller's tool.
    async with _locks.setdefault(server, asyncio.Lock()):
        if await _is_dead(server):
            await server.connect(reset=True)


async def _is_dead(server: MCPTool) -> bool:
    if (session := private_api.mcp_session(server)) is None:
        return True
    try:
        async with asyncio.timeout(_PING_SECONDS):
            await session.send_ping()
    except TimeoutError:
        return False  # It may be busy with another thread's call.
    except Exception as error:
        # The newest protocol has no ping, but a refusal is a sign of life too.
        return _code(error) in (None, _CLOSED)
    return False


def is_lost(error: BaseException) -> bool:
    """Whether the call was sent and no answer came."""
    return any(
        isinstance(cause, TimeoutError) or _code(cause) in (_CLOSED, *_TIMED_OUT)
        for cause in tool_results.causes(error)
    )


def _code(error: BaseException) -> int | None:
    return getattr(getattr(error, "error", None), "code", None)
