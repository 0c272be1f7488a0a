"""The middleware that sends each tool call through the policy, and joins a retry to its call."""

import asyncio
import hashlib
import json
import secrets
from collections import Counter
from datetime import timedelta
from functools import partial

import mcp_types
from fastmcp import Context
from fastmcp.exceptions import NotFoundError
from fastmcp.server.dependencies import get_access_token, get_http_headers
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.base import InputRequiredToolResult, ToolResult

from nodgate.client import Approval, ClientError
from nodgate.client.client import request_body
from nodgate.client.connection import Connection
from nodgate.client.shapes import Json
from nodgate.commands.mcp.calls import ABANDONED_AFTER, Attempt, Call, tool_error

PROGRESS_EVERY = timedelta(seconds=5)
FIRST_PROGRESS = timedelta(milliseconds=500)
RESULT_KEPT = timedelta(days=1)
"""How long an answer waits for the retry that fetches it."""
_TO_CLOSE = timedelta(seconds=8)


class Gate(Middleware):
    """`options` are the API's fields for every request. A client is answered within `wait`."""

    def __init__(
        self,
        connection: Connection,
        options: Json,
        *,
        prefix: str,
        wait: timedelta,
        abandoned_after: timedelta = ABANDONED_AFTER,
    ) -> None:
        self._connection, self._options, self._prefix = connection, options, prefix
        self._wait, self._abandoned_after = wait, abandoned_after
        self._id = secrets.token_hex(6)
        self._calls: dict[str, Call] = {}
        """Those whose answer has not been delivered, by client, tool and arguments."""
        self._waiters: Counter[Call] = Counter()
        self._timers: dict[Call, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def on_call_tool(
        self,
        context: MiddlewareContext[mcp_types.CallToolRequestParams],
        call_next: CallNext[mcp_types.CallToolRequestParams, ToolResult],
    ) -> ToolResult:
        deadline = asyncio.get_running_loop().time() + self._wait.total_seconds()
        message, request = context.message, context.fastmcp_context
        assert request is not None
        client = _client_of(request)  # Not its session: some clients open one for each call.
        key = _digest([client, message.name, message.arguments or {}])
        # FastMCP also takes aliases of a tool's name, which would slip past the tool's rule.
        if key not in self._calls and not await request.fastmcp.get_tool(message.name):
            raise NotFoundError(message.name)
        attempt = Attempt(message, partial(call_next, context))
        if call := self._calls.get(key):
            call.join(attempt)
        else:
            try:
                call = self._calls[key] = self._open(client, attempt)
            except ClientError as error:
                return tool_error(f"This call did not run. {error}")
        self._waiters[call] += 1
        if timer := self._timers.pop(call, None):
            timer.cancel()
        try:
            return await self._deliver(key, call, request, deadline)
        finally:
            self._leave(key, call)

    async def close(self) -> None:
        """Withdraw what waits, and report what runs as unknown."""
        for call in self._calls.values():
            call.stop("The gate stopped.")
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_TO_CLOSE.total_seconds())

    def _open(self, client: list[str], attempt: Attempt) -> Call:
        session = get_http_headers(include_all=True).get("mcp-session-id")
        fields = self._options | {
            "tool": self._prefix + attempt.message.name,
            "session": f"mcp-{self._id}-{_digest([client, session])[:16]}",
            "purpose": f"A call from the MCP client with the token {client[0]}" if client else None,
        }
        body = request_body(fields, attempt.message.arguments or {})
        call = Call(Approval(self._connection, body), attempt)
        self._tasks.add(call.task)
        call.task.add_done_callback(self._tasks.discard)
        return call

    async def _deliver(self, key: str, call: Call, request: Context, deadline: float) -> ToolResult:
        """Wait for the call's answer until the deadline, and send progress meanwhile."""
        clock, answer = asyncio.get_running_loop().time, call.answer
        pause, beats, joined_late = FIRST_PROGRESS, 0, call.started
        while not answer.done():
            if (left := deadline - clock()) <= 0:
                return tool_error(
                    f"Still waiting. This call is {call.state()}. To go on waiting, call the tool "
                    "again now with exactly the same arguments. That does not run it twice."
                )
            await asyncio.wait([answer], timeout=min(left, pause.total_seconds()))
            pause, beats = PROGRESS_EVERY, beats + 1
            # Progress must rise. Ours stays tiny, and ends where the server's own may begin.
            if not answer.done() and (joined_late or not call.started):
                await request.report_progress(beats / 1e6, message=f"This call is {call.state()}")
        if not isinstance(answer.result(), InputRequiredToolResult):
            self._forget(key, call)
        return answer.result()

    def _leave(self, key: str, call: Call) -> None:
        self._waiters[call] -= 1
        if not self._waiters[call]:
            del self._waiters[call]
            if self._calls.get(key) is call:
                later, span = asyncio.get_running_loop().call_later, self._abandoned_after
                self._timers[call] = later(span.total_seconds(), self._abandon, key, call)

    def _abandon(self, key: str, call: Call) -> None:
        """Withdraw a call that no client has come back for, unless it has started or ended."""
        if call.started or call.answer.done():
            later = asyncio.get_running_loop().call_later
            self._timers[call] = later(RESULT_KEPT.total_seconds(), self._forget, key, call)
        else:
            call.stop("Its client stopped asking for it.")
            self._forget(key, call)

    def _forget(self, key: str, call: Call) -> None:
        self._timers.pop(call, None)
        if self._calls.get(key) is call:
            del self._calls[key]


def _client_of(request: Context) -> list[str]:
    """Tell who calls. Stdio has one client; over HTTP, it is a token and a name."""
    if not (token := get_access_token()):
        return []
    params = request.session.client_params
    return [token.client_id, params.client_info.name if params else ""]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
