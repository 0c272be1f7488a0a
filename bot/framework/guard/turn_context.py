"""One attempt at a turn: its answers, its pending calls, and its calls to the journal."""

import asyncio
import threading
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from agent_framework import Content, MiddlewareFailure
from pydantic import JsonValue

from bot.framework.adapt import input_requests, provider_errors, tool_results
from bot.framework.guard.pending_calls import OpenAsk, PendingCalls
from bot.rules.execution import canonical_json
from bot.runner import (
    Answer,
    File,
    Replay,
    Skip,
    Start,
    ToolJournal,
    TurnControls,
    TurnError,
    TurnResult,
    identity_of,
)
from store.records.asks import Arguments, Ask
from store.text import storable

T = TypeVar("T")

Exchange = Callable[[dict[str, Content]], Awaitable[Sequence[Content]]]
"""Runs the agent or workflow with responses by request ID, and returns its new requests."""

MAX_REPLACEMENTS = 8
DROPPED = "The framework, or a middleware of the agent, did not run the tool."

current: ContextVar["TurnContext | None"] = ContextVar("nodgate_turn", default=None)


def detach(work: Coroutine[Any, Any, T], running: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
    """A task that stays in `running` until it ends, and whose caller may be gone by then."""
    task = asyncio.create_task(work)
    running.add(task)
    task.add_done_callback(running.discard)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


@dataclass
class TurnContext:
    journal: ToolJournal
    pending_calls: PendingCalls
    answers: dict[str, Answer]
    controls: TurnControls
    files: dict[str, File]
    """The images and PDFs that the model may be shown, by digest."""
    model_timeout: timedelta
    tool_timeout: timedelta | None
    running: set[asyncio.Task[Any]]
    """The runner's shielded work, which it waits for when it closes."""
    identities: Mapping[str, str]
    notes: list[str] = field(default_factory=list)
    failure: Exception | None = None
    """What aborted the turn. Kept here because any middleware may swallow an exception."""
    journalled: set[str] = field(default_factory=set)
    """The keys whose fate the journal knows."""
    started: set[str] = field(default_factory=set)
    """The keys that this attempt started, until the journal knows how they ended."""
    model_error: Exception | None = None
    """The error of the last model call that failed."""
    truncated: bool = False
    asked: list[Ask] = field(default_factory=list)
    provider_stuck: bool = False
    """Whether the provider's conversation waits for something that we cannot give."""
    gated_functions: list[object] = field(default_factory=list)
    """Those of the gated tools. Another tool that is made from one of them is gated too."""
    _shielded: list[asyncio.Task[Any]] = field(default_factory=list)
    _refusals: dict[str, Future[None]] = field(default_factory=dict)
    _refusing: threading.Lock = field(default_factory=threading.Lock)
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def note(self, text: str) -> None:
        if (text := storable(text)) not in self.notes:
            self.notes.append(text)

    def refuse(self, tool: str, why: str) -> None:
        """Tell the thread and the trail, once, that a call was stopped. Any thread may call it."""
        with self._refusing:
            self.note(why)
            if why not in self._refusals:
                write = self._record(self.journal.refused(tool, why))
                self._refusals[why] = asyncio.run_coroutine_threadsafe(write, self._loop)

    def abort(self, error: Exception) -> MiddlewareFailure:
        """The exception that stops the framework; `run` then raises `error` itself."""
        self.failure = self.failure or error
        return MiddlewareFailure("The turn was aborted.")

    def proceed(self) -> None:
        if self.failure:
            raise self.abort(self.failure)

    async def run(self, work: Awaitable[T]) -> T:
        """Do a turn's work with the guard active. Unless cancelled, it outlasts its tools."""
        token = current.set(self)
        try:
            result = await work
        except Exception as error:
            await self.drain()
            self.failure = self.failure or error
        else:
            await self.drain()
        finally:
            current.reset(token)
        if self.failure and (plain := self.in_plain_words(self.failure)):
            raise plain from self.failure
        if self.failure:
            raise self.failure
        return result

    def in_plain_words(self, error: Exception) -> Exception | None:
        """Translate a provider's error. Not sooner, since the agent's middleware may catch it."""
        from_model = any(cause is self.model_error for cause in tool_results.causes(error))
        if isinstance(error, TurnError) or not from_model:
            return None
        return provider_errors.translate(error)

    def cancel_tools(self) -> None:
        for task in self._shielded:
            task.cancel()

    async def drain(self) -> None:
        if unfinished := [task for task in self._shielded if not task.done()]:
            await asyncio.wait(unfinished)
        for write in list(self._refusals.values()):
            with suppress(MiddlewareFailure):  # Its cause is in `failure`.
                await asyncio.shield(asyncio.wrap_future(write))

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        """Let the work finish even if its caller is cancelled."""
        task = detach(work, self.running)
        self._shielded.append(task)
        return await asyncio.shield(task)

    async def _record(self, write: Awaitable[T]) -> T:
        """Await a call to the journal; its error aborts the turn."""
        try:
            return await write
        except Exception as error:
            raise self.abort(error) from error

    def _consult(self, question: Callable[[str], bool], tool: str) -> bool:
        try:
            return question(tool)
        except Exception as error:
            raise self.abort(error) from error

    def guards(self, tool: str) -> bool:
        return self._consult(self.journal.guards, tool)

    def overrules(self, tool: str) -> bool:
        return self._consult(self.journal.overrules, tool)

    async def open_inner(self, ask: Ask) -> str:
        key = await self._record(self.journal.open_inner(ask))
        self.answers[key] = Answer(ask.evolve(key=key), approved=True)
        return key

    async def start(self, key: str, arguments: Arguments | None = None) -> Start | Replay | Skip:
        self.proceed()
        self.journalled.add(key)
        shown = self.answers[key].ask.arguments if arguments is None else arguments
        verdict = await self._record(self.journal.start(key, shown))
        if isinstance(verdict, Start):
            self.started.add(key)
        return verdict

    async def finish(self, key: str, result: JsonValue, summary: str, failed: bool = False) -> None:
        await self._record(self.journal.finish(key, result=result, summary=summary, failed=failed))
        self.started.discard(key)

    async def lose(self, key: str, cause: str) -> None:
        await self._record(self.journal.lose(key, cause))
        self.started.discard(key)

    async def not_run(self, key: str, cause: str) -> None:
        await self._record(self.journal.not_run(key, cause))
        self.started.discard(key)

    async def release(self, key: str) -> None:
        await self._record(self.journal.release(key))
        self.started.discard(key)
        self.journalled.discard(key)

    async def give_up(self, key: str, cause: str) -> str:
        """Record that an approved ask will not run, and return what to tell the model.

        If an earlier attempt ran it, the journal keeps that, and `start` reveals it.
        """
        await self.not_run(key, cause)
        verdict = await self.start(key)
        if isinstance(verdict, Replay):
            return tool_results.retell(verdict.result, withhold=self.pending_calls.filtered)
        return verdict.message if isinstance(verdict, Skip) else f"Not run. {cause}"

    def refusal(self, open_ask: OpenAsk) -> str | None:
        """None only if this very turn was given a yes for the ask."""
        answer = self.answers.get(open_ask.key)
        if open_ask.refusal is not None:
            return open_ask.refusal
        if answer is None:
            return "Not run: nobody approved this call."
        if not answer.approved:
            return storable(
                answer.message or open_ask.ask.invalid or "Not run: the call was denied."
            )
        return None

    def approval_for(self, occurrence: str | None) -> OpenAsk | None:
        """The answered approval for a call, if it has one."""
        for open_ask in self.pending_calls.open_asks.values():
            call = open_ask.request.get("function_call")
            if open_ask.sent and call and (call.get("id") or open_ask.request["id"]) == occurrence:
                return open_ask
        return None

    def settle(self, open_ask: OpenAsk) -> None:
        self.pending_calls.open_asks.pop(open_ask.key, None)

    async def converse(self, exchange: Exchange, responses: dict[str, Content]) -> None:
        """Go on until people are needed or the run ends, answering identical replacements."""
        for _ in range(MAX_REPLACEMENTS):
            requests = await exchange(responses)
            self.proceed()
            for request in requests:
                await self._receive(request)
            if self.asked or not (responses := await self.responses()):
                return

    async def abandon(self, cause: str) -> dict[str, tuple[OpenAsk, str]]:
        """End every open ask without the framework. Returns, by key, what to tell the model."""
        told = {}
        for key, open_ask in self.pending_calls.open_asks.items():
            told[key] = open_ask, self.refusal(open_ask) or await self.give_up(key, cause)
        self.pending_calls = self.pending_calls.emptied()
        return told

    async def responses(self) -> dict[str, Content]:
        """The answers that the framework does not have yet, by request ID."""
        responses = {}
        for open_ask in list(self.pending_calls.open_asks.values()):
            if not open_ask.gated:
                continue
            open_ask.refusal = self.refusal(open_ask)
            if open_ask.sent:
                continue
            open_ask.sent = True
            request = open_ask.content
            if request.type == input_requests.APPROVAL:
                response = request.to_function_approval_response(open_ask.refusal is None)
            else:
                text = open_ask.refusal or await self._reply(open_ask)
                self.settle(open_ask)
                response = Content.from_text(text)
                if request.call_id:
                    response = Content.from_function_result(request.call_id, result=text)
                    response.id = request.id
            responses[request.id or ""] = response
        return responses

    async def _reply(self, open_ask: OpenAsk) -> str:
        answer = self.answers[open_ask.key]
        text = "The user has signed in and given consent. Try again."
        if open_ask.ask.kind == "question":
            text = storable(str((answer.reply or {}).get("answer", "")))
        match await self.start(open_ask.key):
            case Skip(message):
                return message
            case Start():
                await self.finish(open_ask.key, tool_results.returned(text), "Passed to the agent.")
        return text

    async def _receive(self, request: Content) -> None:
        draft = self.pending_calls.drafts.pop(request.id or "", None)
        ask = draft or input_requests.describe(request, {})
        call = input_requests.call_of(request)
        if (occurrence := input_requests.occurrence_of(call)) in self.pending_calls.auto_approved:
            self.pending_calls.auto_approved.remove(occurrence)
            ask = ask.evolve(auto_approved=not self.overrules(ask.tool))
        if earlier := self.approval_for(call.id):
            key = earlier.key
            if self.refusal(earlier) is not None or (
                key not in self.journalled and _same(self.answers[key].ask, ask)
            ):
                earlier.request, earlier.sent = request.to_dict(), False
                return
            if key not in self.journalled:
                why = "found a policy violation" if ask.warning else "changed the call"
                await self.give_up(key, f"The agent's middleware {why}, so it is asked again.")
            self.settle(earlier)
        self.open(ask, request.to_dict())

    def open(self, ask: Ask, request: dict[str, Any], *, gated: bool = True) -> None:
        # The key is ours because a client may reuse its IDs.
        ask = ask.evolve(key=uuid.uuid4().hex, identity=identity_of(ask.tool, self.identities))
        self.pending_calls.open_asks[ask.key] = OpenAsk(ask=ask, request=request, gated=gated)
        self.asked.append(ask)

    def turn(self, state: str, text: str, files: Sequence[File]) -> TurnResult:
        new = {ask.key for ask in self.asked}
        waiting = [
            key
            for key, open_ask in self.pending_calls.open_asks.items()
            if key not in new and key not in self.journalled and self.refusal(open_ask) is None
        ]
        return TurnResult(
            state, storable(text), self.asked, self.notes, waiting, files, truncated=self.truncated
        )


def _same(decided: Ask, again: Ask) -> bool:
    # 1 == 1.0 == True in Python, but not on a card.
    fields = {"kind", "tool", "arguments", "server", "warning", "invalid"}
    one, other = (canonical_json(ask.model_dump(include=fields)) for ask in (decided, again))
    return one == other
