"""One tool call through the gate. It outlives the MCP requests that wait for it."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import mcp_types
import structlog
from fastmcp.exceptions import NotFoundError
from fastmcp.tools.base import InputRequiredToolResult, ToolResult
from mcp import MCPError

from nodgate.client import Approval, ClientError, NotApprovedError, background
from nodgate.client.approval import Ending
from nodgate.client.client import request_body
from nodgate.client.connection import Connection
from nodgate.client.shapes import Json, describe
from nodgate.commands.mcp.arguments import Reading
from nodgate.commands.requester import explain

log = structlog.get_logger()
_REJECTIONS = (mcp_types.INVALID_PARAMS, mcp_types.INVALID_REQUEST, mcp_types.METHOD_NOT_FOUND)
"""The protocol errors by which a server says that it did not take a call."""
ABANDONED_AFTER = timedelta(minutes=10)
_KEEP_OPEN_EVERY = timedelta(seconds=20)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One `tools/call` request, and the way to send it on to the server with given arguments."""

    message: mcp_types.CallToolRequestParams
    forward: Callable[[Json], Awaitable[ToolResult]]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """FastMCP keeps the request here, and relays the server's progress and questions to it."""


Prepare = Callable[[], Awaitable[tuple[Json, Reading]]]
"""Gives the API's fields for a call's request, and its arguments."""


class Call:
    """Asks, claims, forwards once and reports. `answer` is what a waiting client is to be told.

    It starts only while a request of its client waits for it: between two of them, nothing tells
    whether the client will come back.
    """

    def __init__(self, connection: Connection, prepare: Prepare, attempt: Attempt) -> None:
        self.started = False
        self.waiters: list[Attempt] = []
        self.answer: asyncio.Future[ToolResult] = asyncio.Future()
        self._connection = connection
        self._approval: Approval | None = None
        self._joined = asyncio.Event()
        self._reply: asyncio.Future[Attempt] = asyncio.Future()
        self.task = asyncio.create_task(self._run(prepare, attempt))

    def join(self, attempt: Attempt) -> None:
        """Take a request for this call, which may bring the input that the server asked for."""
        self.waiters.append(attempt)
        self._joined.set()
        asked = self.answer.done() and self.answer.result()
        if isinstance(asked, InputRequiredToolResult):
            state, message = asked.input_required.request_state, attempt.message
            if message.request_state == state and (state or message.input_responses):
                self.answer = asyncio.Future()
                self._reply.set_result(attempt)

    def withdraw(self, reason: str) -> None:
        """See that the call never starts. One that has started runs to its end."""
        if not self.started and not self.answer.done():
            self._refuse(reason)
            self.task.cancel(reason)

    def stop(self, reason: str) -> None:
        """Withdraw the call, or break it off if it runs. One that has ended is left to report."""
        self.withdraw(reason)
        if not self.answer.done() or isinstance(self.answer.result(), InputRequiredToolResult):
            self.task.cancel(reason)

    def state(self) -> str:
        if self.started:
            return "approved, and running"
        if not self._approval:
            return "waiting for the MCP server to list its tools"
        request = self._approval.request
        return f"{describe(request)} ({request['id']})" if request else "asking nodgate"

    async def _run(self, prepare: Prepare, attempt: Attempt) -> None:
        fields: Json = {}
        try:
            fields, arguments = await prepare()
            body = request_body(fields | {"attended": True}, arguments.judged)
            self._approval = approval = Approval(self._connection, body)
            if (await background.run(approval.wait))["status"] == "approved":
                # Asking again tells the bot that we still hold the yes for our client.
                while not await self._is_attended(_KEEP_OPEN_EVERY):
                    await background.run(partial(self._connection.call, "POST", "/requests", body))
            await background.run(approval.claim)
            await self._is_attended(None)  # The client may have left during the claim.
        except NotApprovedError as refusal:
            advice = "Do not repeat it, or work around it, unless a person asks you to."
            self._refuse(f"{refusal}\n{advice}")
        except Exception as error:
            log.warning("mcp.not_asked", cause=str(error))
            self._refuse(explain(error, fields.get("requester")))
        except asyncio.CancelledError as stop:
            await self._take_back(str(stop) or "The gate stopped.")
            raise
        else:
            self.started = True
            status, outcome = await self._forward(attempt, arguments.sent)
            await background.run(partial(approval.report, status, outcome))

    async def _is_attended(self, within: timedelta | None) -> bool:
        """Wait until a request of the client waits for this call."""
        with suppress(TimeoutError):
            async with asyncio.timeout(within.total_seconds() if within else None):
                while not self.waiters:
                    self._joined.clear()
                    await self._joined.wait()
        return bool(self.waiters)

    def _refuse(self, reason: str) -> None:
        if not self.answer.done():
            self.answer.set_result(tool_error(f"This call did not run. {reason}"))

    async def _forward(self, attempt: Attempt, arguments: Json) -> tuple[Ending, str]:
        """Run the tool, answer the client, and return what the card is to say."""
        try:
            result = await self._converse(attempt, arguments)
        except (Exception, asyncio.CancelledError) as error:
            status, text = _ending_of(error)
            warning = " It may have taken effect. Check that before you repeat it."
            if self.answer.done():  # With a question that nobody answered.
                self.answer = asyncio.Future()
            told = f"Outcome unknown. {text}{warning}" if status == "unknown" else text
            self.answer.set_result(tool_error(told))
            return status, text
        self.answer.set_result(result)
        return "failed" if result.is_error else "done", text_of(result)

    async def _converse(self, attempt: Attempt, arguments: Json) -> ToolResult:
        """Forward the call. A server's request for input, and the reply, stay within one yes."""

        async def forward(one: Attempt) -> ToolResult:
            return await one.forward(arguments)

        while True:
            result = await asyncio.create_task(forward(attempt), context=attempt.context)
            if not isinstance(result, InputRequiredToolResult):
                return result
            self._reply = asyncio.Future()
            self.answer.set_result(result)
            attempt = await asyncio.wait_for(self._reply, ABANDONED_AFTER.total_seconds())

    async def _take_back(self, reason: str) -> None:
        try:
            if self._approval:
                await background.run(partial(self._approval.withdraw, reason))
        except ClientError as error:  # The bot ends it too, since nobody reads it any more.
            log.warning("mcp.not_withdrawn", cause=str(error))


def tool_error(text: str) -> ToolResult:
    return ToolResult(content=text, is_error=True)


def _ending_of(error: BaseException) -> tuple[Ending, str]:
    """Tell a call that the server refused from one that broke off, and may have taken effect."""
    if isinstance(error, asyncio.CancelledError):
        return "unknown", "The gate stopped while the call ran."
    if isinstance(error, TimeoutError):
        return "failed", "The server asked for input, and the client gave none."
    cause = error.__cause__ or error
    refused = isinstance(cause, MCPError) and cause.error.code in _REJECTIONS
    if refused or isinstance(error, NotFoundError):
        return "failed", str(error)
    return "unknown", f"The MCP server gave no result ({cause})."


def text_of(result: ToolResult) -> str:
    return "\n".join(
        part.text if isinstance(part, mcp_types.TextContent) else f"({part.type})"
        for part in result.content
    )
