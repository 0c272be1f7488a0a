"""One tool call through the gate. It outlives the MCP requests that wait for it."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import mcp_types
import structlog
from fastmcp.exceptions import NotFoundError
from fastmcp.tools.base import InputRequiredToolResult, ToolResult
from mcp import MCPError

from nodgate.client import Approval, ClientError, NotApprovedError, threads
from nodgate.client.approval import Ending
from nodgate.client.shapes import describe

log = structlog.get_logger()
_REJECTIONS = (mcp_types.INVALID_PARAMS, mcp_types.INVALID_REQUEST, mcp_types.METHOD_NOT_FOUND)
"""The protocol errors by which a server says that it did not take a call."""
ABANDONED_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Attempt:
    """One `tools/call` request, and the way to send it on to the server."""

    message: mcp_types.CallToolRequestParams
    forward: Callable[[], Awaitable[ToolResult]]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """FastMCP keeps the request here, and relays the server's progress and questions to it."""


class Call:
    """Asks, claims, forwards once and reports. `answer` is what a waiting client is to be told."""

    def __init__(self, approval: Approval, attempt: Attempt) -> None:
        self.approval = approval
        self.started = False
        self.answer: asyncio.Future[ToolResult] = asyncio.Future()
        self._reply: asyncio.Future[Attempt] = asyncio.Future()
        self.task = asyncio.create_task(self._run(attempt))

    def join(self, attempt: Attempt) -> None:
        """Take a repeat of the call, which may bring the input that the server asked for."""
        asked = self.answer.done() and self.answer.result()
        if isinstance(asked, InputRequiredToolResult):
            state, message = asked.input_required.request_state, attempt.message
            if message.request_state == state and (state or message.input_responses):
                self.answer = asyncio.Future()
                self._reply.set_result(attempt)

    def stop(self, reason: str) -> None:
        """Withdraw the call, or break it off if it runs. One that has ended is left to report."""
        ended = self.answer.done() and not isinstance(self.answer.result(), InputRequiredToolResult)
        if not ended:
            self.task.cancel(reason)

    def state(self) -> str:
        if self.started:
            return "approved, and running"
        request = self.approval.request
        return f"{describe(request)} ({request['id']})" if request else "asking nodgate"

    async def _run(self, attempt: Attempt) -> None:
        try:
            await threads.run(self.approval.claim)
        except NotApprovedError as refusal:
            advice = "Do not repeat it, or work around it, unless a person asks you to."
            self.answer.set_result(tool_error(f"This call did not run. {refusal}\n{advice}"))
        except Exception as error:
            log.warning("mcp.not_asked", cause=str(error))
            self.answer.set_result(tool_error(f"This call did not run. {error}"))
        except asyncio.CancelledError as stop:
            await self._withdraw(str(stop) or "The gate stopped.")
            raise
        else:
            self.started = True
            status, outcome = await self._forward(attempt)
            await threads.run(partial(self.approval.report, status, outcome))

    async def _forward(self, attempt: Attempt) -> tuple[Ending, str]:
        """Run the tool, answer the client, and return what the card is to say."""
        try:
            result = await self._converse(attempt)
        except (Exception, asyncio.CancelledError) as error:
            status, text = _ending_of(error)
            warning = " It may have taken effect. Check that before you repeat it."
            if self.answer.done():  # With a question that nobody answered.
                self.answer = asyncio.Future()
            told = f"Outcome unknown. {text}{warning}" if status == "unknown" else text
            self.answer.set_result(tool_error(told))
            return status, text
        self.answer.set_result(result)
        return "failed" if result.is_error else "done", _text_of(result)

    async def _converse(self, attempt: Attempt) -> ToolResult:
        """Forward the call. A server's request for input, and the reply, stay within one yes."""

        async def forward(one: Attempt) -> ToolResult:
            return await one.forward()

        while True:
            result = await asyncio.create_task(forward(attempt), context=attempt.context)
            if not isinstance(result, InputRequiredToolResult):
                return result
            self._reply = asyncio.Future()
            self.answer.set_result(result)
            attempt = await asyncio.wait_for(self._reply, ABANDONED_AFTER.total_seconds())

    async def _withdraw(self, reason: str) -> None:
        self.answer.set_result(tool_error(f"This call did not run. {reason}"))
        try:
            await threads.run(partial(self.approval.withdraw, reason))
        except ClientError as error:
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


def _text_of(result: ToolResult) -> str:
    return "\n".join(
        part.text if isinstance(part, mcp_types.TextContent) else f"({part.type})"
        for part in result.content
    )
