"""Connects to MCP servers, shows the guard each call to one, and keeps it from going twice."""

import asyncio
import functools
import importlib
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from agent_framework import FunctionTool, RawAgent
from agent_framework.exceptions import ToolException

from bot.framework.adapt import private_api, tool_results
from bot.framework.adapt.private_api import MCPTool
from store.errors import NodgateError

# The MCP SDK's error codes.
_CLOSED = -32000
_TIMED_OUT = (-32001, 408)
_UNREADABLE = (-32700, -32600)

_SESSION_GONE = re.compile(r"session (terminated|not found)|invalid or expired session", re.I)
_HTTP_ERROR = "Server returned an error response"
"""The SDK's words for an HTTP error that is not the server's own, such as a gateway's 504."""
_PING_TIMEOUT = timedelta(seconds=5)
_SECOND_PING_TIMEOUT = timedelta(milliseconds=500)

_approved = ContextVar("nodgate_approved_call", default=False)

_locks: WeakKeyDictionary[MCPTool, asyncio.Lock] = WeakKeyDictionary()

Check = Callable[[FunctionTool, Mapping[str, Any]], None]

_servers: WeakSet[MCPTool] = WeakSet()
_checked: ContextVar[list[str]] = ContextVar("nodgate_checked_call")
"""The name in the call under way. It takes several requests if the server asks for more."""


class ReplyLostError(Exception):
    """A call may have reached its MCP server, and no answer came. The framework won't resend it."""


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
            await _reconnect(server)


async def _reconnect(server: MCPTool) -> None:
    try:
        await server.connect(reset=True)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        # With mcp 1.x, a broken pipe cancels the framework's task, which hands that on to us.
        await server.connect(reset=True)


async def _is_dead(server: MCPTool) -> bool:
    if (session := private_api.mcp_session(server)) is None:
        return True
    # mcp 1.x never answers the ping that finds the pipe broken, but fails the next one at once.
    for patience in (_PING_TIMEOUT, _SECOND_PING_TIMEOUT):
        try:
            async with asyncio.timeout(patience.total_seconds()):
                await session.send_ping()
        except TimeoutError:
            continue
        except Exception as error:
            # The newest protocol has no ping, but a refusal is a sign of life too.
            return _code(error) in (None, _CLOSED) or bool(_SESSION_GONE.search(str(error)))
        return False
    return False  # It may be busy with another thread's call.


def intercept_calls(check: Check) -> None:
    """Call `check` once before each call to a server, by its own methods or by its session."""
    connect, call_tool, get_prompt = MCPTool.connect, MCPTool.call_tool, MCPTool.get_prompt

    async def connect_watched(server: MCPTool, /, **options: Any) -> None:
        _intercept_sessions(check)  # Not sooner, since the SDK is optional.
        _servers.add(server)
        await connect(server, **options)

    @contextmanager
    def checked(server: MCPTool, name: str, arguments: Any, *, prompt: bool) -> Iterator[None]:
        if tool := private_api.remote_tool(server, name, prompt=prompt):
            check(tool, arguments)
        names = [name] if tool else []
        token = _checked.set(names)
        try:
            yield
        finally:
            names.clear()  # For the tasks that began meanwhile.
            _checked.reset(token)

    async def call_tool_checked(server: MCPTool, /, tool_name: str, **kwargs: Any) -> Any:
        with checked(server, tool_name, kwargs, prompt=False):
            return await call_tool(server, tool_name, **kwargs)

    async def get_prompt_checked(server: MCPTool, /, prompt_name: str, **kwargs: Any) -> Any:
        with checked(server, prompt_name, kwargs, prompt=True):
            return await get_prompt(server, prompt_name, **kwargs)

    MCPTool.connect = connect_watched  # type: ignore[assignment]
    MCPTool.call_tool = call_tool_checked  # type: ignore[assignment]
    MCPTool.get_prompt = get_prompt_checked  # type: ignore[assignment]


@functools.cache
def _intercept_sessions(check: Check) -> None:
    sessions = importlib.import_module("mcp").ClientSession
    send = sessions.send_request

    async def send_checked(session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        call = getattr(request, "root", request)  # mcp 1.x wraps it.
        prompt = call.method == "prompts/get"
        if (prompt or call.method == "tools/call") and call.params.name not in _checked.get([]):
            for server in list(_servers):
                tool = private_api.remote_tool(server, call.params.name, prompt=prompt)
                if tool and private_api.mcp_session(server) is session:
                    check(tool, call.params.arguments or {})
        return await send(session, request, *args, **kwargs)

    sessions.send_request = send_checked


@contextmanager
def sending_once() -> Iterator[None]:
    """Inside the block, an MCP call that gets no answer raises ReplyLostError.

    Otherwise the framework would reconnect and send it again, though the first may have run.
    """
    if "mcp" in sys.modules:  # It is optional, and slow to import for an agent that has no use.
        _wrap_sdk()
    token = _approved.set(True)
    try:
        yield
    finally:
        _approved.reset(token)


@functools.cache
def _wrap_sdk() -> None:
    session = sys.modules["mcp"].ClientSession
    session.call_tool = _once(session.call_tool)
    session.get_prompt = _once(session.get_prompt)


def _once(send: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    @functools.wraps(send)
    async def send_once(*args: Any, **kwargs: Any) -> Any:
        try:
            return await send(*args, **kwargs)
        except Exception as error:
            if _approved.get() and not _is_answer(error):
                raise ReplyLostError(tool_results.explain(error)) from error
            raise

    return send_once


def _is_answer(error: BaseException) -> bool:
    """Whether the error is the server's own answer to the call."""
    if (code := _code(error)) is None:
        # The SDK's, for a result that breaks its schema, and the guard's, which sent nothing.
        return type(error) in (RuntimeError, ToolException)
    return not (
        code in (_CLOSED, *_TIMED_OUT, *_UNREADABLE)
        or _SESSION_GONE.search(str(error))
        or _HTTP_ERROR in str(error)
    )


def is_lost(error: BaseException, *, from_server: bool) -> bool:
    """Whether a call was sent and no answer came.

    A tool that is not `from_server` counts only if it let our own error through.
    """
    return any(
        isinstance(cause, ReplyLostError)
        or (
            from_server
            and (isinstance(cause, TimeoutError) or (_code(cause) and not _is_answer(cause)))
        )
        for cause in tool_results.causes(error)
    )


def _code(error: BaseException) -> int | None:
    return getattr(getattr(error, "error", None), "code", None)
