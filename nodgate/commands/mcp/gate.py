"""The middleware that sends each tool call through the policy, and joins a retry to its call."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial

import mcp_types
from fastmcp import Context
from fastmcp.server.dependencies import get_access_token, get_http_headers
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.base import InputRequiredToolResult, ToolResult

from nodgate.client.connection import Connection
from nodgate.client.shapes import Json
from nodgate.commands.mcp.arguments import Reading, read
from nodgate.commands.mcp.calls import ABANDONED_AFTER, Attempt, Call, text_of, tool_error
from store.errors import NodgateError

PROGRESS_EVERY = timedelta(seconds=5)
FIRST_PROGRESS = timedelta(milliseconds=500)
RESULT_KEPT = timedelta(days=1)
"""How long a result is kept for a client that did not come back for it."""
_OVERDUE = (
    "This call did not run. An identical one ran earlier, and nobody fetched its result. "
    "Call again only if it is to run once more. That result was:\n"
)
_SHARED = "Identical calls were waiting at the same time. The tool ran once for all of them."
_TO_CLOSE = timedelta(seconds=8)


class Gate(Middleware):
    """`options` are the API's fields for every request. A client is answered within `wait`.

    `requesters` has the person behind each token's name, and under "" the one behind stdio.
    """

    def __init__(
        self,
        connection: Connection,
        options: Json,
        requesters: Mapping[str, str | None],
        *,
        prefix: str,
        wait: timedelta,
    ) -> None:
        self._connection, self._options, self._prefix = connection, options, prefix
        self._requesters, self._wait = requesters, wait
        self._id = secrets.token_hex(6)
        self._calls: dict[str, Call] = {}
        """Those that a client may still call again for, by client, tool and arguments."""
        self._timers: dict[Call, asyncio.TimerHandle] = {}
        self._overdue: set[Call] = set()
        """Those that ran, and whose client did not come back for the result in time."""
        self._unfinished: set[Call] = set()

    async def on_call_tool(
        self,
        context: MiddlewareContext[mcp_types.CallToolRequestParams],
        call_next: CallNext[mcp_types.CallToolRequestParams, ToolResult],
    ) -> ToolResult:
        message, request = context.message, context.fastmcp_context
        assert request is not None

        def forward(arguments: Json) -> Awaitable[ToolResult]:
            changed = message.model_copy(update={"arguments": arguments})
            return call_next(context.copy(message=changed))

        client = _client_of(request)  # Not its session: some clients open one for each call.
        key = _digest([client, message.name, message.arguments or {}, _version_in(message)])
        attempt = Attempt(message, forward)
        if not (call := self._calls.get(key)):
            prepare = partial(self._prepare, client, message, request)
            call = self._calls[key] = Call(self._connection, prepare, attempt)
            self._unfinished.add(call)
            call.task.add_done_callback(lambda _: self._unfinished.discard(call))
        if timer := self._timers.pop(call, None):
            timer.cancel()
        call.join(attempt)
        try:
            return await self._deliver(key, call, request)
        except BaseException:
            call.withdraw("Its client cancelled it.")
            self._forget(key, call)
            raise
        finally:
            call.waiters.remove(attempt)
            if not call.waiters and self._calls.get(key) is call:
                self._later(ABANDONED_AFTER, self._abandon, key, call)

    async def close(self) -> None:
        """Withdraw what waits, and report what runs as unknown."""
        for call in self._unfinished:
            call.stop("The gate stopped.")
        if tasks := [call.task for call in self._unfinished]:
            await asyncio.wait(tasks, timeout=_TO_CLOSE.total_seconds())

    async def _prepare(
        self, client: list[str], message: mcp_types.CallToolRequestParams, request: Context
    ) -> tuple[Json, Reading]:
        # FastMCP also takes aliases and older versions of a tool, which would slip past its rule.
        tool = await request.fastmcp.get_tool(message.name)
        if not tool or _version_in(message) not in (None, tool.version):
            raise NodgateError(f"Unknown tool: the server lists no {message.name} like this.")
        arguments = read(message.arguments or {}, tool.parameters)
        session = get_http_headers(include_all=True).get("mcp-session-id")
        fields = self._options | {
            "tool": self._prefix + message.name,
            "requester": self._requesters[client[0] if client else ""],
            "session": f"mcp-{self._id}-{_digest([client, session])[:16]}",
            "purpose": f"A call from the MCP client with the token {client[0]}" if client else None,
        }
        return fields, arguments

    async def _deliver(self, key: str, call: Call, request: Context) -> ToolResult:
        """Wait for the call's answer as long as the client may, and send progress meanwhile."""
        clock, answer = asyncio.get_running_loop().time, call.answer
        deadline = clock() + self._wait.total_seconds()
        pause, beats, joined_late = FIRST_PROGRESS, 0, call.started
        while not answer.done():
            if (left := deadline - clock()) <= 0:
                return tool_error(
                    f"Still waiting. This call is {call.state()}. To go on with it, call the tool "
                    "again now with exactly the same arguments. That does not run it twice."
                )
            await asyncio.wait([answer], timeout=min(left, pause.total_seconds()))
            pause, beats = PROGRESS_EVERY, beats + 1
            # Progress must rise. Ours stays tiny, and ends where the server's own may begin.
            if not answer.done() and (joined_late or not call.started):
                await request.report_progress(beats / 1e6, message=f"This call is {call.state()}")
        result = answer.result()
        if isinstance(result, InputRequiredToolResult):
            return result
        is_overdue = call in self._overdue
        is_shared = len(call.waiters) > 1 or self._calls.get(key) is not call
        self._forget(key, call)
        if is_overdue:
            return tool_error(_OVERDUE + text_of(result))
        if call.started and is_shared:
            note = mcp_types.TextContent(text=_SHARED)
            return result.model_copy(update={"content": [*result.content, note]})
        return result

    def _abandon(self, key: str, call: Call) -> None:
        """Withdraw a call that no client has come back for, unless it has started."""
        if call.started:
            self._overdue.add(call)
            self._later(RESULT_KEPT, self._forget, key, call)
        else:
            call.withdraw("Its client stopped asking for it.")
            self._forget(key, call)

    def _later(
        self, span: timedelta, step: Callable[[str, Call], None], key: str, call: Call
    ) -> None:
        later = asyncio.get_running_loop().call_later
        self._timers[call] = later(span.total_seconds(), step, key, call)

    def _forget(self, key: str, call: Call) -> None:
        self._timers.pop(call, None)
        self._overdue.discard(call)
        if self._calls.get(key) is call:
            del self._calls[key]


def _version_in(message: mcp_types.CallToolRequestParams) -> object:
    meta: Json = dict(message.meta or {})
    return meta.get("fastmcp", {}).get("version")


def _client_of(request: Context) -> list[str]:
    """Tell who calls. Stdio has one client; over HTTP, it is a token and a name."""
    if not (token := get_access_token()):
        return []
    params = request.session.client_params
    return [token.client_id, params.client_info.name if params else ""]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
