"""Runs the turns of a Workflow: a new instance each turn, restored from a signed checkpoint."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, cast

from agent_framework import Content, Workflow, WorkflowCheckpoint, WorkflowEvent
from pydantic import JsonValue, TypeAdapter, ValidationError

from bot.framework.adapt import files, input_requests, mcp_servers, tool_results
from bot.framework.guard import stopping, tool_lock
from bot.framework.guard.install import install_guard
from bot.framework.guard.pending_calls import OpenAsk, PendingCalls
from bot.framework.guard.turn_context import DROPPED, TurnContext
from bot.framework.runners import checkpoints, questions, workflow_io
from bot.framework.runners.base import BaseRunner
from bot.framework.runners.factory import agents_of, build_target
from bot.runner import (
    Answer,
    Instruction,
    Replay,
    Start,
    ToolJournal,
    TurnControls,
    TurnError,
    TurnResult,
)
from store.errors import NodgateError
from store.text import storable

ENDED = "This run of the workflow has ended; a new message starts another."
NO_FILES = "This workflow takes only the text of a message, so it did not get the files."
UNCHECKED = (
    "This agent is inside a custom executor, so these are the arguments as the model wrote them, "
    "without the tool's defaults."
)

_TURN = TypeAdapter(TurnResult)


@dataclass
class _Run:
    thread: str
    turn_context: TurnContext
    storage: checkpoints.LatestCheckpointStorage
    problem: str = ""
    """Why the saved run cannot go on."""
    users_turn: str = ""
    """The request with which a handoff workflow ended this turn."""
    events: list[WorkflowEvent[Any]] = field(default_factory=list)


class WorkflowRunner(BaseRunner):
    def __init__(
        self,
        factory: object,
        first: Workflow,
        keys: tuple[bytes, ...],
        model_timeout: timedelta,
        tool_timeout: timedelta | None,
    ) -> None:
        agents = agents_of(first)
        super().__init__(agents, model_timeout, tool_timeout)
        # A workflow without a name gets a new one in each process.
        self.name = "" if first.name.startswith("WorkflowBuilder-") else first.name
        self.more_tools = True
        self._factory, self._keys = factory, keys
        """The first key signs. The others are earlier ones, whose checkpoints still open."""
        self._connected = set(mcp_servers.of(agents))

    async def begin(
        self,
        thread: str,
        state: str | None,
        instruction: Instruction,
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> TurnResult:
        run = self._load(thread, state or "", (), journal, controls)
        talks_on = run.turn_context.pending_calls.users_turn
        run.turn_context.pending_calls = PendingCalls()
        run.turn_context.files |= files.by_digest(instruction.files)
        if turn := await stopping.run(run.turn_context, self._begin(run, instruction, talks_on)):
            return turn
        state = state or checkpoints.seal(self._keys[0], thread, b"", PendingCalls())
        return TurnResult(state, forgot=not talks_on, stopped=True)

    async def resume(
        self,
        thread: str,
        state: str,
        answers: Sequence[Answer],
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> TurnResult:
        run = self._load(thread, state, answers, journal, controls)
        open_asks = run.turn_context.pending_calls.open_asks.values()
        # No guard sees what these answers set off, so the whole resume stands for their tool.
        unguarded = [each.ask for each in open_asks if not each.gated]
        turn = await stopping.run(
            run.turn_context,
            self._resume(run),
            outlives_caller=bool(unguarded),
            is_tool=any(ask.kind == "approval" for ask in unguarded),
        )
        if turn:
            return turn
        run = self._load(thread, state, answers, journal)
        await run.turn_context.run(run.turn_context.abandon(stopping.STOPPED))
        return replace(self._save(run), stopped=True)

    async def close(
        self, thread: str, state: str, answers: Sequence[Answer], journal: ToolJournal
    ) -> TurnResult:
        run = self._load(thread, state, answers, journal)
        return await run.turn_context.run(self._end(run, run.problem))

    def _load(
        self,
        thread: str,
        state: str,
        answers: Sequence[Answer],
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> _Run:
        pickled, problem = b"", ""
        try:
            pickled, pending_calls = checkpoints.unseal(self._keys, thread, state)
        except checkpoints.TamperedError as error:
            asks = {each.ask.key: OpenAsk(ask=each.ask, request={}) for each in answers}
            pending_calls, problem = PendingCalls(entries=asks), str(error)
        turn_context = self._turn_context(journal, pending_calls, answers, controls)
        return _Run(thread, turn_context, checkpoints.LatestCheckpointStorage(pickled), problem)

    @asynccontextmanager
    async def _workflow(self) -> AsyncIterator[Workflow]:
        workflow = cast(Workflow, await build_target(self._factory))
        agents = agents_of(workflow)
        for agent in agents:
            install_guard(agent)
        own = (server for server in mcp_servers.of(agents) if server not in self._connected)
        async with mcp_servers.connected(own):
            yield workflow

    async def _begin(self, run: _Run, instruction: Instruction, users_turn: str) -> TurnResult:
        """Answer the request `users_turn` of the saved run, or else start a new run."""
        async with self._workflow() as workflow:
            if users_turn:
                if not (problem := _why_not_resumable(run, workflow)):
                    responses = {users_turn: files.messages_for(instruction)}
                    return await self._converse(run, workflow, responses)
                run.turn_context.note(f"{problem} It starts over.")
            run.storage = checkpoints.LatestCheckpointStorage()
            opening = workflow_io.opening_for(workflow, instruction)
            if instruction.files and not isinstance(opening, list):
                run.turn_context.note(NO_FILES)
            return await self._converse(run, workflow, {}, opening)

    async def _resume(self, run: _Run) -> TurnResult:
        turn_context = run.turn_context
        if run.problem:
            return await self._end(run, run.problem)
        async with self._workflow() as workflow:
            if problem := _why_not_resumable(run, workflow):
                return await self._end(run, problem)
            checkpoint = cast(WorkflowCheckpoint, run.storage.read())

            responses: dict[str, Any] = {}
            started: list[OpenAsk] = []
            open_asks = turn_context.pending_calls.open_asks.values()
            for open_ask in [each for each in open_asks if not each.gated]:
                event = checkpoint.pending_request_info_events[open_ask.request["id"]]
                if await self._respond(turn_context, open_ask, event, responses):
                    started.append(open_ask)
            verdicts = [await turn_context.start(open_ask.key) for open_ask in started]
            for verdict in verdicts:
                if isinstance(verdict, Replay):
                    stored = cast(dict[str, JsonValue], verdict.result)
                    if "turn" in stored:
                        return _TURN.validate_json(json.dumps(stored["turn"]))
            if not all(isinstance(verdict, Start) for verdict in verdicts):
                cause = "The workflow may already have gone on from here, or is too late to."
                for open_ask, verdict in zip(started, verdicts, strict=True):
                    if isinstance(verdict, Start):
                        await turn_context.not_run(open_ask.key, cause)
                return await self._end(run, cause)

            responses |= await turn_context.responses()
            if not responses and not turn_context.asked:
                return await self._end(run, "The workflow's question was not answered.")
            return await self._journalled(run, workflow, responses, started)

    async def _respond(
        self,
        turn_context: TurnContext,
        open_ask: OpenAsk,
        event: WorkflowEvent[Any],
        responses: dict[str, Any],
    ) -> bool:
        """Add the response to a request from beyond the guard; true if it is a yes."""
        key, approved = open_ask.key, turn_context.refusal(open_ask) is None
        turn_context.settle(open_ask)
        if approved and turn_context.answers[key].edited:
            await turn_context.give_up(key, "A call inside a custom executor cannot be edited.")
            approved = False
        if open_ask.ask.kind == "approval":
            responses[event.request_id] = event.data.to_function_approval_response(approved)
            return approved
        if not approved:
            turn_context.pending_calls.dropped.append(event.request_id)
            return False
        try:
            responses[event.request_id] = questions.response(
                event, turn_context.answers[key].reply or {}
            )
        except ValidationError as error:
            cause = f"The workflow cannot use that answer. {storable(error.errors()[0]['msg'])}."
            await turn_context.give_up(key, cause)
            turn_context.open(open_ask.ask.evolve(warning=cause), open_ask.request, gated=False)
            return False
        return True

    async def _journalled(
        self, run: _Run, workflow: Workflow, responses: dict[str, Any], started: list[OpenAsk]
    ) -> TurnResult:
        """Resume once. The started asks cover all that follows, so the turn is their result."""
        turn_context = run.turn_context
        calls = [each.ask for each in started if each.ask.kind == "approval"]
        try:
            with tool_lock.permitting(*calls):
                turn = await self._converse(run, workflow, responses)
        except Exception as error:
            if not started or turn_context.failure:
                raise
            why = str(turn_context.in_plain_words(error) or tool_results.explain(error)).rstrip(".")
            for open_ask in started:
                await turn_context.finish(
                    open_ask.key, tool_results.raised(error), why, failed=True
                )
            raise TurnError(f"The workflow failed after it had the answer ({why}).") from error
        result: JsonValue = {"turn": _TURN.dump_python(turn, mode="json")} if started else None
        for open_ask in started:
            key, summary, failed = open_ask.key, "Passed to the workflow.", False
            if open_ask.ask.kind == "approval":
                if (found := workflow_io.result_of(open_ask.call.call_id, run.events)) is None:
                    cause = "The workflow took the approval, but did not show the tool's result."
                    await turn_context.lose(key, cause)
                    continue
                summary, failed = storable(str(found.result)), found.exception is not None
            await turn_context.finish(key, result, summary, failed)
        return turn

    async def _converse(
        self, run: _Run, workflow: Workflow, responses: dict[str, Any], opening: object = None
    ) -> TurnResult:
        async def step(responses: dict[str, Any]) -> Sequence[Content]:
            if checkpoint := run.storage.read():
                if not responses:
                    return ()
                events = await workflow.run(
                    responses=responses,
                    checkpoint_id=checkpoint.checkpoint_id,
                    checkpoint_storage=run.storage,
                )
            else:
                events = await workflow.run(opening, checkpoint_storage=run.storage)
            run.events += events
            return _sort(run, events.get_request_info_events())

        try:
            await run.turn_context.converse(step, responses)
        finally:
            await run.turn_context.drain()  # Before the MCP servers of this turn are closed.
        if not run.turn_context.asked:
            await run.turn_context.abandon(DROPPED)
        return self._save(run)

    async def _end(self, run: _Run, problem: str) -> TurnResult:
        await run.turn_context.abandon(problem or "The workflow ended before the tool started.")
        run.turn_context.asked.clear()
        run.turn_context.note(f"{problem} {ENDED}".strip())
        return self._save(run)

    def _save(self, run: _Run) -> TurnResult:
        turn_context = run.turn_context
        turn_context.pending_calls.users_turn = run.users_turn
        goes_on = bool(turn_context.asked or run.users_turn)
        pickled = run.storage.pickled if goes_on else b""
        outputs = [event.data for event in run.events if event.type == "output"]
        text = "\n\n".join(filter(str.strip, map(workflow_io.text_of, outputs)))
        state = checkpoints.seal(self._keys[0], run.thread, pickled, turn_context.pending_calls)
        turn = turn_context.turn(state, text, files.of_reply(workflow_io.messages_in(outputs)))
        return replace(turn, forgot=not goes_on)


async def check_factory(factory: object, first: Workflow) -> None:
    """Raises NodgateError for a workflow that threads could not share or start."""
    if await build_target(factory) is first:
        raise NodgateError(
            "The factory returns the same Workflow each time, which threads cannot share; "
            "build the workflow inside the function."
        )
    workflow_io.opening_for(first, Instruction(""))


def _why_not_resumable(run: _Run, workflow: Workflow) -> str:
    try:
        checkpoint = run.storage.read()
    except Exception as error:
        return f"The saved workflow no longer loads ({tool_results.explain(error)})."
    if not checkpoint or checkpoint.graph_signature_hash != workflow.graph_signature_hash:
        return "The workflow was changed while this request waited."
    return ""


def _sort(run: _Run, events: Sequence[WorkflowEvent[Any]]) -> list[Content]:
    """Open the requests from beyond the guard, and return those of the guarded agents."""
    turn_context, pending_calls = run.turn_context, run.turn_context.pending_calls
    unsent = [each.request["id"] for each in pending_calls.open_asks.values() if not each.sent]
    events = [each for each in events if each.request_id not in (*pending_calls.dropped, *unsent)]
    saved = run.storage.read() if events else None
    posted = [getattr(each.data, "text", "") for each in run.events if each.type == "output"]
    requests = []
    for event in events:
        if not saved or event.request_id not in saved.pending_request_info_events:
            raise TurnError(
                "The workflow asked for input, but its state could not be saved "
                f"({run.storage.problem or 'see the log'}). Keep only data that can be pickled."
            )
        data = event.data
        if (
            isinstance(data, Content)
            and data.id == event.request_id
            and data.id in pending_calls.drafts
        ):
            requests.append(data)
        elif isinstance(data, Content) and data.type == input_requests.APPROVAL:
            ask = input_requests.describe_unseen(data, UNCHECKED)
            turn_context.open(ask, data.to_dict() | {"id": event.request_id}, gated=False)
        elif (
            len(events) == 1
            and not turn_context.asked
            and questions.is_users_turn(event, posted)
            and not turn_context.guards(event.source_executor_id or "")
        ):
            run.users_turn = event.request_id
        elif question := questions.describe(event):
            turn_context.open(question, {"id": event.request_id}, gated=False)
        else:
            pending_calls.dropped.append(event.request_id)
            turn_context.note(
                f"{event.source_executor_id} asked for an answer that no form can give: "
                f"{getattr(event.response_type, '__name__', event.response_type)}."
            )
    return requests
