"""Sends each tool call through the policy, and joins a retry to its call."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

import mcp_types

from nodgate.client.connection import Connection
from nodgate.client.shapes import Json
from nodgate.commands.mcp import messages, tickets
from nodgate.commands.mcp.calls import ABANDONED_AFTER, GatedCall
from nodgate.commands.mcp.earlier import RESULT_KEPT, STARTED_EARLIER, EarlierCalls
from nodgate.commands.mcp.messages import Reply, is_stateless, part, text_of, tool_error
from nodgate.commands.mcp.relay import DISCONNECTED, Attempt
from nodgate.commands.mcp.tools import version_in

PROGRESS_EVERY = timedelta(seconds=5)
FIRST_PROGRESS = timedelta(milliseconds=500)
_OVERDUE = (
    "This call did not run. An identical one ran earlier, and nobody fetched its result. "
    "Call again only if it is to run once more. That result was:\n"
)
_SHARED = "An identical call was under way at the same time. The tool ran once for both."
_TO_CLOSE = timedelta(seconds=8)


class Gate:
    """`options` are the API's fields for every request. No request is held longer than `wait`.

    `requesters` has the person behind each token's name, and under "" the one behind stdio.
    """

    def __init__(
        self,
        connection: Connection,
        earlier: EarlierCalls,
        options: Json,
        requesters: Mapping[str, str | None],
        *,
        prefix: str,
        wait: timedelta,
    ) -> None:
        self._connection, self._earlier, self._options = connection, earlier, options
        self._requesters, self._prefix, self._wait = requesters, prefix, wait
        self._calls: dict[str, list[GatedCall]] = {}
        """Those that a client may still call again for, by token, tool and arguments."""
        self._timers: dict[GatedCall, asyncio.TimerHandle] = {}
        self._unfinished: set[GatedCall] = set()
        self._is_closed = False

    async def call_tool(self, attempt: Attempt) -> Reply:
        name, arguments = attempt.params.get("name"), attempt.params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            return messages.error(mcp_types.INVALID_PARAMS, "Give a name, and arguments by name.")
        how = version_in(attempt.params), "task" in attempt.params, is_stateless(attempt.request)
        key = digest([attempt.client.token.digest, name, arguments or {}, how])
        deadline = asyncio.get_running_loop().time() + self._wait.total_seconds()
        while not self._is_closed:
            calls = self._calls.get(key, ())
            call = next((one for one in calls if _is_own(one, attempt)), None)
            if not call and (lost := next(filter(_has_lost_its_client, calls), None)):
                lost.has_warned = True
                return tool_error(attempt.request, f"This call did not run. {STARTED_EARLIER}")
            if reply := await self._attend(
                key, call or self._open(key, attempt), attempt, deadline
            ):
                return reply
        advice = tickets.how_to_go_on(attempt.ticket)
        return tool_error(attempt.request, f"The gate is stopping. {advice}")

    async def close(self) -> None:
        """Report what runs as unknown, and finish the reports that are under way."""
        self._is_closed = True
        for call in self._unfinished:
            call.stop()
        if tasks := [call.task for call in self._unfinished]:
            await asyncio.wait(tasks, timeout=_TO_CLOSE.total_seconds())

    def _open(self, key: str, attempt: Attempt) -> GatedCall:
        client, token = attempt.client, attempt.client.token.name
        fields = self._options | {
            "tool": self._prefix + attempt.params["name"],
            "requester": self._requesters[token],
            # A grant covers a session, so clients that cannot be told apart get none.
            "session": None if client.is_shared else f"mcp-{digest(client.id)}",
            "purpose": f"A call from the MCP client with the token {token}" if token else None,
        }
        find_key = partial(self._earlier.key_for, key, digest(attempt.ticket))
        call = GatedCall(self._connection, fields, find_key, attempt)
        self._calls.setdefault(key, []).append(call)
        self._unfinished.add(call)
        call.task.add_done_callback(lambda _: self._unfinished.discard(call))
        return call

    async def _attend(
        self, key: str, call: GatedCall, attempt: Attempt, deadline: float
    ) -> Reply | None:
        """Give the reply to one request, or None if it turns out to need a call of its own."""
        if timer := self._timers.pop(call, None):
            timer.cancel()
        is_runner = call.is_answered_by(attempt)
        is_overdue = call.started and call.answer.done() and not call.wants_input
        call.join(attempt)
        answer = call.answer
        try:
            if not await _wait_for_start(call, attempt, deadline):
                return _still_waiting(call, attempt)
            is_shared = call.started and not is_runner and call.runner.result() is not attempt
            if is_shared and not call.was_held:
                return None
            reply = await asyncio.shield(answer)
            if part(reply, "result").get("resultType") == "input_required":
                return reply
            self._forget(key, call)
            if is_overdue:
                return tool_error(attempt.request, _OVERDUE + text_of(reply))
            return _with_note(reply) if is_shared else reply
        except asyncio.CancelledError as stop:
            if DISCONNECTED not in stop.args and call.waiters == [attempt]:
                self._cancel(key, call)
            raise
        finally:
            call.waiters.remove(attempt)
            if not call.waiters and call in self._calls.get(key, ()):
                self._later(ABANDONED_AFTER, self._abandon, key, call)

    def _cancel(self, key: str, call: GatedCall) -> None:
        """A call that was held runs on, since its wait may be why the client's time ran out."""
        if not call.started:
            call.withdraw("Its client cancelled it.")
        elif call.was_held:
            return
        else:
            call.break_off("Its client cancelled it while it ran.")
        self._forget(key, call)

    def _abandon(self, key: str, call: GatedCall) -> None:
        """Withdraw a call that no client has come back for, unless it has started."""
        if call.started and call.was_held:
            self._later(RESULT_KEPT, self._forget, key, call)
        else:
            call.withdraw("Its client stopped asking for it.")
            self._forget(key, call)

    def _later(
        self, span: timedelta, step: Callable[[str, GatedCall], None], key: str, call: GatedCall
    ) -> None:
        later = asyncio.get_running_loop().call_later
        self._timers[call] = later(span.total_seconds(), step, key, call)

    def _forget(self, key: str, call: GatedCall) -> None:
        if timer := self._timers.pop(call, None):
            timer.cancel()
        if others := [one for one in self._calls.pop(key, ()) if one is not call]:
            self._calls[key] = others


def _is_own(call: GatedCall, attempt: Attempt) -> bool:
    """Whether the request is surely a retry of this call. What ran at once has no retries."""
    is_same_session = call.client is attempt.client and not call.client.is_shared
    is_same_client = is_same_session or call.ticket == attempt.ticket != ""
    return call.is_answered_by(attempt) or (is_same_client and (call.was_held or not call.started))


def _has_lost_its_client(call: GatedCall) -> bool:
    has_run = call.started and call.was_held and not call.wants_input
    return has_run and not call.waiters and not call.has_warned


async def _wait_for_start(call: GatedCall, attempt: Attempt, deadline: float) -> bool:
    """Send progress until the call starts or is refused. False if the deadline comes first."""
    pause, beats = FIRST_PROGRESS, 0
    either: list[asyncio.Future[Any]] = [call.runner, call.answer]
    while not call.started and not call.answer.done():
        if (left := deadline - asyncio.get_running_loop().time()) <= 0:
            return False
        if beats:  # Progress must rise. Ours stays tiny, and ends where the server's own may begin.
            attempt.progress({"progress": beats / 1e6, "message": f"This call is {call.state()}"})
        await asyncio.wait(
            either,
            timeout=min(left, pause.total_seconds()),
            return_when=asyncio.FIRST_COMPLETED,
        )
        pause, beats = PROGRESS_EVERY, beats + 1
    return True


def _still_waiting(call: GatedCall, attempt: Attempt) -> Reply:
    if call.ticket and is_stateless(attempt.request) and attempt.rounds < tickets.ROUNDS:
        return tickets.next_round(call.ticket, attempt.rounds)
    advice = tickets.how_to_go_on(call.ticket)
    return tool_error(attempt.request, f"Still waiting. This call is {call.state()}. {advice}")


def _with_note(reply: Reply) -> Reply:
    if not isinstance(content := part(reply, "result").get("content"), list):
        return reply
    return {"result": reply["result"] | {"content": [*content, {"type": "text", "text": _SHARED}]}}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
