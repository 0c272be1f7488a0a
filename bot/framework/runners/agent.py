"""Runs the turns of an Agent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from agent_framework import AgentSession, Content, InMemoryHistoryProvider, Message, RawAgent

from bot.framework.adapt import files, input_requests, private_api, provider_errors, stored_history
from bot.framework.guard import stopping
from bot.framework.guard.pending_calls import STORED_AS, PendingCalls
from bot.framework.guard.turn_context import DROPPED, TurnContext
from bot.framework.runners.base import BaseRunner
from bot.rules.execution import canonical_json
from bot.runner import Answer, Instruction, ToolJournal, TurnControls, TurnError, TurnResult

STARTS_OVER = "This thread starts over: the agent no longer remembers the earlier messages."
EXPIRED = f"The model's provider no longer has this conversation. {STARTS_OVER}"
WAS_STOPPED = "(A person stopped this turn here. I will not go on with it unless I am asked again.)"
UNREADABLE = (
    f"The saved conversation does not fit the agent or framework now running. {STARTS_OVER}"
)


@dataclass
class _Thread:
    turn_context: TurnContext
    session: AgentSession
    unsent: list[Message]
    """The end of a turn that was closed without the model. It goes ahead of the next message."""
    readable: bool = True
    replies: list[Message] = field(default_factory=list)


class AgentRunner(BaseRunner):
    def __init__(
        self,
        agent: RawAgent[Any],
        model_timeout: timedelta,
        history_limit: int,
        tool_timeout: timedelta | None = None,
    ) -> None:
        super().__init__([agent], model_timeout, tool_timeout)
        self.name = agent.name or ""
        self._agent = agent
        self._history_limit = history_limit

    async def begin(
        self,
        thread: str,
        state: str | None,
        instruction: Instruction,
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> TurnResult:
        loaded, messages = self._load(state, (), journal, controls), files.messages_for(instruction)
        loaded.turn_context.files |= files.by_digest(instruction.files)
        turn = await stopping.run(loaded.turn_context, self._begin(loaded, messages))
        return turn or await self._stopped(self._load(state, (), journal), messages)

    async def resume(
        self,
        thread: str,
        state: str,
        answers: Sequence[Answer],
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> TurnResult:
        loaded = self._load(state, answers, journal, controls)
        turn = await stopping.run(loaded.turn_context, self._resume(loaded))
        return turn or await self._stopped(self._load(state, answers, journal), [])

    async def close(
        self, thread: str, state: str, answers: Sequence[Answer], journal: ToolJournal
    ) -> TurnResult:
        loaded = self._load(state, answers, journal)
        await loaded.turn_context.run(self._close(loaded))
        return self._save(loaded)

    async def _stopped(self, thread: _Thread, said: list[Message]) -> TurnResult:
        """Go back to the saved session, and add what was said, what ran, and that it ended."""
        await thread.turn_context.run(self._abandon(thread, stopping.STOPPED))
        thread.unsent += [*said, Message("assistant", [WAS_STOPPED])]
        return replace(self._save(thread), stopped=True)

    async def _begin(self, thread: _Thread, messages: list[Message]) -> TurnResult:
        if thread.turn_context.pending_calls.open_asks:
            await self._close(thread)
        remote, unsent = thread.session.service_session_id, bool(thread.unsent)
        try:
            await self._converse(thread, [*thread.unsent, *messages], {})
        except Exception as error:
            # The provider may have had the results that we took to be unsent, and refuse them now.
            gone = provider_errors.is_conversation_gone(error)
            if not remote or not (gone or (unsent and provider_errors.status_of(error) == 400)):
                raise
            self._start_over(thread, EXPIRED if gone else STARTS_OVER)
            await self._converse(thread, list(messages), {})
        return self._save(thread)

    async def _resume(self, thread: _Thread) -> TurnResult:
        turn_context, remote = thread.turn_context, thread.session.service_session_id
        open_asks = dict(turn_context.pending_calls.open_asks)
        requests = [open_ask.request for open_ask in open_asks.values()]
        approvals = {each["id"] for each in requests if each["type"] == input_requests.APPROVAL}
        if not thread.readable or not open_asks:
            await turn_context.abandon(UNREADABLE)
            return self._save(thread)
        if approvals - private_api.pending_ids(thread.session):
            await self._end(thread, "The saved session no longer holds this request.")
            if any(message.role == "tool" for message in thread.unsent):
                await self._converse(thread, thread.unsent, {})
            return self._save(thread)
        try:
            await self._converse(thread, [], await turn_context.responses())
        except Exception as error:
            is_gone = remote and provider_errors.is_conversation_gone(error)
            if turn_context.failure or not is_gone:
                raise
            turn_context.pending_calls.open_asks = open_asks
            turn_context.provider_stuck = True
            await self._end(thread, "The provider no longer has this conversation.", EXPIRED)
        return self._save(thread)

    async def _close(self, thread: _Thread) -> None:
        if await self._abandon(thread, "The turn was abandoned before the tool started."):
            thread.unsent.append(Message("assistant", ["(An error ended this turn here.)"]))

    async def _abandon(self, thread: _Thread, cause: str) -> bool:
        """End the open calls. Returns whether that added to the history."""
        if not thread.readable:
            await thread.turn_context.abandon(UNREADABLE)
        elif thread.turn_context.pending_calls.open_asks:
            await self._end(thread, cause)
            return True
        return False

    async def _converse(
        self, thread: _Thread, opening: list[Message], responses: dict[str, Content]
    ) -> None:
        thread.unsent = []

        async def step(responses: dict[str, Content]) -> Sequence[Content]:
            messages = [*opening, *_as_messages(list(responses.values()))]
            opening.clear()
            response = await self._agent.run(messages, session=thread.session)
            thread.replies += response.messages
            return response.user_input_requests

        turn_context = thread.turn_context
        await turn_context.converse(step, responses)
        if not turn_context.asked:
            await self._end(thread, DROPPED)

    async def _end(self, thread: _Thread, cause: str, why: str = STARTS_OVER) -> None:
        """Give every open call a result without running the agent, and so without any tool."""
        turn_context = thread.turn_context
        unknown = "The turn ended early. This call may or may not have run."
        results = dict.fromkeys(turn_context.pending_calls.unanswered, unknown)
        told = (await turn_context.abandon(cause)).values()
        private_api.forget_pending(thread.session)
        hosted = any(input_requests.host_of(open_ask.content) for open_ask, _ in told)
        if turn_context.provider_stuck or (hosted and thread.session.service_session_id):
            self._start_over(thread, why)
            results.clear()
        lines = []
        for open_ask, text in told:
            if (call_id := open_ask.call.call_id) in results:
                results[call_id] = text
            else:
                arguments = canonical_json(
                    turn_context.answers.get(open_ask.key, open_ask).ask.arguments
                )
                lines.append(f"Earlier I called {open_ask.ask.tool} with {arguments}. {text}")
        contents = [Content.from_function_result(key, result=text) for key, text in results.items()]
        thread.unsent = [Message("tool", contents)] if contents else []
        if lines:
            thread.unsent.append(Message("assistant", ["\n".join(lines)]))

    def _start_over(self, thread: _Thread, note: str) -> None:
        thread.session = self._agent.create_session()
        thread.unsent = []
        thread.turn_context.provider_stuck = False
        thread.turn_context.note(note)

    def _load(
        self,
        state: str | None,
        answers: Sequence[Answer],
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> _Thread:
        saved = json.loads(state) if state else {}
        turn_context = self._turn_context(
            journal, PendingCalls.model_validate(saved.get(STORED_AS, {})), answers, controls
        )
        if not saved:
            # A history provider files messages under the session's ID; a reset must not find them.
            return _Thread(turn_context, self._agent.create_session(), [])
        try:
            session = AgentSession.from_dict(saved["session"])
            unsent = [Message.from_dict(message) for message in saved["unsent"]]
        except (KeyError, TypeError, ValueError):
            # It is a workflow's, or comes from a later version of the framework.
            turn_context.note(UNREADABLE)
            turn_context.pending_calls.unanswered.clear()
            return _Thread(turn_context, self._agent.create_session(), [], readable=False)
        return _Thread(turn_context, session, unsent)

    def _save(self, thread: _Thread) -> TurnResult:
        turn_context = thread.turn_context
        paused = bool(turn_context.asked)
        session = thread.session.to_dict()
        for each in self._agent.context_providers:
            stored = session["state"].get(each.source_id)
            if isinstance(each, InMemoryHistoryProvider) and stored and stored.get("messages"):
                keep = paused or bool(thread.unsent)
                stored["messages"] = stored_history.trim(
                    stored["messages"], self._history_limit, paused=keep
                )
                if not stored["messages"]:
                    turn_context.note(f"This turn was too long to keep. {STARTS_OVER}")
        saved = {
            "session": session,
            STORED_AS: turn_context.pending_calls.model_dump(exclude_defaults=True),
            "unsent": [message.to_dict() for message in thread.unsent],
        }
        try:
            state = json.dumps(saved, separators=(",", ":"))
        except TypeError as error:
            raise TurnError(
                f"The agent's session cannot be saved ({error}). Keep only JSON in session.state, "
                "or call register_state_type()."
            ) from error
        return turn_context.turn(
            state, files.text_of_reply(thread.replies), files.of_reply(thread.replies)
        )


def _as_messages(responses: list[Content]) -> list[Message]:
    results = [each for each in responses if each.type == "function_result"]
    others = [each for each in responses if each.type != "function_result"]
    return [Message(role, some) for role, some in (("tool", results), ("user", others)) if some]
