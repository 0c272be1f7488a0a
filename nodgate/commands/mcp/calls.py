"""One tool call through the gate. It outlives the MCP requests that wait for its yes."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import structlog

from nodgate.client import Approval, ClientError, NotApprovedError, background
from nodgate.client.approval import Ending
from nodgate.client.client import request_body
from nodgate.client.connection import Connection
from nodgate.client.shapes import Json, describe
from nodgate.commands.mcp import messages
from nodgate.commands.mcp.endings import ending_of
from nodgate.commands.mcp.messages import Reply, part, text_of, tool_error
from nodgate.commands.mcp.relay import Attempt
from nodgate.commands.mcp.tickets import how_to_go_on
from nodgate.commands.mcp.tools import ToolCall, look_up
from nodgate.commands.mcp.upstream import Broken
from nodgate.commands.requester import explain
from store.errors import NodgateError

log = structlog.get_logger()
ABANDONED_AFTER = timedelta(minutes=10)
_KEEP_OPEN_EVERY = timedelta(seconds=20)
FindKey = Callable[[], Awaitable[tuple[str, bool]]]
"""Gives the key of a call's request, and whether that is open already."""


class GatedCall:
    """Asks, claims, forwards once and reports. `answer` is what a waiting client is to be told.

    It starts only while a request of its client waits for it: between two of them, nothing tells
    whether the client will come back. It then goes to the server as that request, the `runner`.
    """

    def __init__(
        self, connection: Connection, fields: Json, find_key: FindKey, attempt: Attempt
    ) -> None:
        self.client, self.ticket = attempt.client, attempt.ticket
        self.waiters: list[Attempt] = []
        self.has_warned = False
        """Whether a client that may be its own, but had no proof, was told that it started."""
        self.was_held = False
        """Whether it had to wait for its yes."""
        self.runner: asyncio.Future[Attempt] = asyncio.Future()
        self.answer: asyncio.Future[Reply] = asyncio.Future()
        self._connection, self._request = connection, attempt.request
        self._approval: Approval | None = None
        self._is_claiming = self._is_left_open = self._has_ended = False
        self._joined = asyncio.Event()
        self._question: str | None = None
        """While the server wants input: the state that the client is to bring back with it."""
        self._input: asyncio.Future[Attempt] = asyncio.Future()
        self.task = asyncio.create_task(self._run(fields, find_key, attempt))

    @property
    def started(self) -> bool:
        return self.runner.done()

    @property
    def wants_input(self) -> bool:
        return self._question is not None

    def is_answered_by(self, attempt: Attempt) -> bool:
        return self.wants_input and attempt.params.get("requestState") == self._question

    def join(self, attempt: Attempt) -> None:
        """Take a request for this call, which may bring the input that the server asked for."""
        self.client = attempt.client
        self.waiters.append(attempt)
        self._joined.set()
        if self.is_answered_by(attempt) and not self._input.done():
            self.answer, self._question = asyncio.Future(), None
            self._input.set_result(attempt)

    def withdraw(self, reason: str) -> None:
        """See that the call never starts, unless it has."""
        if not self.started and not self.answer.done():
            self._refuse(reason)
            self.task.cancel(reason)

    def break_off(self, reason: str) -> None:
        """Cancel a call that runs. One that has ended is left to report."""
        if self.started and not self._has_ended:
            self.task.cancel(reason)

    def stop(self) -> None:
        """End with the gate. A request that waits stays open for the next one to take up."""
        if self.started:
            self.break_off("The gate stopped while the call ran.")
        else:
            self._is_left_open = not self._is_claiming and not self.answer.done()
            advice = how_to_go_on(self.ticket) if self._is_left_open else ""
            self.withdraw(f"The gate stopped. {advice}".strip())

    def state(self) -> str:
        if not self._approval:
            return "being prepared"
        request = self._approval.request
        return f"{describe(request)} ({request['id']})" if request else "asking nodgate"

    async def _run(self, fields: Json, find_key: FindKey, attempt: Attempt) -> None:
        try:
            call = await look_up(attempt)
            key, self.was_held = await find_key()
            body = request_body(fields | {"key": key, "attended": True}, call.arguments.judged)
            self._approval = approval = Approval(self._connection, body)
            self.was_held |= (await background.run(approval.open))["status"] != "approved"
            roots = attempt.client.roots
            if (await background.run(approval.wait))["status"] == "approved":
                await self._hold_for_client(body)
                if self.was_held:
                    await _check_unchanged(self.waiters[-1], call, roots)
                    await self._hold_for_client(body)
            self._is_claiming = True
            await background.run(approval.claim)
            await self._is_attended(None)  # The client may have left during the claim.
        except NotApprovedError as refusal:
            advice = "Do not repeat it, or work around it, unless a person asks you to."
            self._refuse(f"{refusal}\n{advice}")
        except Exception as error:
            log.warning("mcp.not_asked", cause=str(error))
            self._refuse(explain(error, fields.get("requester")))
            if isinstance(error, NodgateError):
                await self._take_back(str(error))
        except asyncio.CancelledError as stop:
            if not self._is_left_open:
                await self._take_back(str(stop) or "The gate stopped.")
            raise
        else:
            self.runner.set_result(self.waiters[-1])
            self.client.running.add(self.task)
            self.task.add_done_callback(self.client.running.discard)
            status, outcome = await self._forward(call, self.waiters[-1])
            self._has_ended = True
            await background.run(partial(approval.report, status, outcome))

    async def _hold_for_client(self, body: str) -> None:
        """Asking again tells the bot that we still hold the yes."""
        while not await self._is_attended(_KEEP_OPEN_EVERY):
            await background.run(partial(self._connection.call, "POST", "/requests", body))

    async def _is_attended(self, within: timedelta | None) -> bool:
        """Wait until a request of the client waits for this call."""
        with suppress(TimeoutError):
            async with asyncio.timeout(within.total_seconds() if within else None):
                while not self.waiters:
                    self._joined.clear()
                    await self._joined.wait()
        return bool(self.waiters)

    def _refuse(self, reason: str) -> None:
        self._tell(f"This call did not run. {reason}")

    def _tell(self, text: str) -> None:
        if self.wants_input:  # A question that nobody answered.
            self.answer, self._question = asyncio.Future(), None
        if not self.answer.done():
            self.answer.set_result(tool_error(self._request, text))

    async def _forward(self, call: ToolCall, attempt: Attempt) -> tuple[Ending, str]:
        """Run the tool, answer the client, and return what the card is to say."""
        try:
            reply = await self._converse(call, attempt)
            if not isinstance(reply, Broken):
                self.answer.set_result(reply)
                return await ending_of(reply, attempt)
            text = f"The MCP server gave no result. {text_of(reply)}"
        except TimeoutError:
            self._tell(text := "The server asked for input, and the client gave none.")
            return "failed", text
        except (Exception, asyncio.CancelledError) as error:
            text = str(error)
        self._tell(
            f"Outcome unknown. {text} It may have taken effect. Check that before you repeat it."
        )
        return "unknown", text

    async def _converse(self, call: ToolCall, attempt: Attempt) -> Reply:
        """Forward the call. A server's request for input, and the reply, stay within one yes."""
        while True:
            reply = await call.forward(attempt, self._pass_on)
            if (asked := part(reply, "result")).get("resultType") != "input_required":
                return reply
            self._question, self._input = secrets.token_hex(16), asyncio.Future()
            self.answer.set_result({"result": asked | {"requestState": self._question}})
            attempt = await asyncio.wait_for(self._input, ABANDONED_AFTER.total_seconds())
            params = attempt.params | {"requestState": asked.get("requestState")}
            given = {name: value for name, value in params.items() if value is not None}
            attempt = replace(attempt, request=attempt.request | {"params": given})

    def _pass_on(self, message: Json) -> None:
        """Give the server's notifications to whichever requests wait now."""
        for attempt in self.waiters:
            if message["method"] == messages.PROGRESS:
                attempt.progress(part(message, "params"))
            else:
                attempt.send(message)

    async def _take_back(self, reason: str) -> None:
        try:
            if self._approval:
                await background.run(partial(self._approval.withdraw, reason))
        except ClientError as error:  # The bot ends it too, since nobody reads it any more.
            log.warning("mcp.not_withdrawn", cause=str(error))


async def _check_unchanged(attempt: Attempt, call: ToolCall, roots: object) -> None:
    """See that a late yes means what it did. This also renews a connection that has ended."""
    if (await look_up(attempt)).arguments != call.arguments:
        raise NodgateError("The server's tool has changed since this call was made.")
    if roots is not None and attempt.client.roots not in (None, roots):
        raise NodgateError("The client's roots have changed since this call was made.")
