"""One run of one agent, from the answers that go in to the requests that come out."""

import json
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    Content,
    FunctionTool,
    Message,
)

from bot.agent import arguments, asks, history, hosted, outcomes, private, provider
from bot.agent.clerk import DROPPED, Clerk
from bot.agent.gate import Gate, in_tool
from bot.agent.ledger import OpenAsk
from bot.rules.runs import canonical
from bot.runner import Answer

_OWED = "owed"


class AgentRun(ChatMiddleware):
    """It is the innermost chat middleware, so it has the last word on what the model reads."""

    def __init__(self, clerk: Clerk, tools: dict[str, FunctionTool], state: dict[str, Any]) -> None:
        self._state = state
        self._told: set[str | None] = set()
        """The call IDs whose results the provider has been sent."""
        self.clerk = clerk
        self.tools = tools
        self.gate = Gate(clerk)
        self._delivered: list[OpenAsk] = []
        self._unreadable: dict[str | None, str] = {}
        self._hosted: set[str | None] = set()

    async def deliver(self, messages: Sequence[Message], session: AgentSession) -> None:
        """Bring the answers up to date. A middleware may have held them since an earlier turn."""
        clerk = self.clerk
        for response in history.contents_of(messages):
            if response.type != asks.RESPONSE or asks.host_of(response):
                continue
            call = asks.call_of(response)
            if (open_ask := clerk.approval_for(call.id)) is None:
                continue
            self._delivered.append(open_ask)
            key, tool = open_ask.key, self.tools.get(call.name or "")
            open_ask.refusal = clerk.refusal(open_ask)
            if open_ask.refusal is None and tool is None:
                cause = f"The agent no longer has a tool named {call.name}."
                open_ask.refusal = await clerk.give_up(key, cause)
            response.approved = open_ask.refusal is None
            if response.approved and tool and clerk.answers[key].edited:
                edited = arguments.without_defaults(tool, clerk.answers[key].ask.arguments)
                private.rewrite_pending(session, call.id or "", json.dumps(edited))

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        clerk, options = self.clerk, context.options or {}
        if not in_tool.get():
            clerk.proceed()
        whole = not private.is_remote(options.get("conversation_id"))
        messages = list(context.messages)
        if self._hosted:
            messages = hosted.without(messages, self._hosted)
        if owed := self._state.get(_OWED):
            present = {each.call_id for each in _results(messages)}
            results = [Content.from_dict(json.loads(each)) for each in owed]
            messages.insert(0, Message("tool", [r for r in results if r.call_id not in present]))
        context.messages = history.mend(messages, whole=whole)
        await self._report(context.messages, last_chance=True)
        if answers := hosted.answers_in(context.messages):
            response = await clerk.shield(hosted.send(clerk, context, call_next))
            self._hosted.update(answer.id for answer in answers)
        else:
            response = await provider.call(clerk, context, call_next)
        hosted.link_calls(response)
        provider.screen(clerk, response)
        self._state.pop(_OWED, None)
        self._told |= {each.call_id for each in _results(messages)}
        self._told -= {each.call_id for each in history.contents_of(response.messages)}
        self.tools.update(
            (tool.name, tool)
            for tool in options.get("tools") or ()
            if isinstance(tool, FunctionTool)
        )
        self._unreadable = {
            call.call_id: clerk.ledger.unreadable[call.id]
            for call in history.contents_of(response.messages)
            if call.id in clerk.ledger.unreadable
        }
        context.result = provider.as_stream(response) if context.stream else response

    async def _report(self, messages: Sequence[Message], *, last_chance: bool) -> None:
        """Put into each result what people said, and what became of the call."""
        clerk = self.clerk
        for call_id, problem in self._unreadable.items():
            if result := history.result_of(call_id, messages):
                _rewrite(result, outcomes.contents(problem))
        for open_ask in list(self._delivered):
            key, result = open_ask.key, history.result_of(open_ask.call.call_id, messages)
            if result is None and not last_chance:
                continue
            self._delivered.remove(open_ask)
            told = open_ask.refusal
            if told is None and key not in clerk.heard:
                if block := _block(result) if result else None:
                    clerk.note(block)
                cause = block or DROPPED
                told = await clerk.give_up(key, cause)
                if result and result.result != history.NO_RESULT:
                    told = f"{result.result}\n{told}"
            clerk.settle(open_ask)
            if result and told is not None:
                _rewrite(result, outcomes.contents(told))
            elif result and key in self.gate.ran and (remark := _remark(clerk.answers[key])):
                _rewrite(result, [*(result.items or ()), *outcomes.contents(remark)])

    async def conclude(self, messages: Sequence[Message], *, remote: bool) -> None:
        """Take stock of all that went in and came out."""
        clerk = self.clerk
        await self._report(messages, last_chance=False)
        ledger = clerk.ledger
        for content in history.contents_of(messages):
            if history.is_local_call(content) and content.call_id not in ledger.unanswered:
                ledger.unanswered.append(content.call_id or "")
            elif content.type == "function_result":
                if content.call_id in ledger.unanswered:
                    ledger.unanswered.remove(content.call_id)
                if block := _block(content):
                    clerk.note(block)
        if remote:
            # A run that pauses again, or is cut off, drops results that the provider waits for.
            unsent = {r.call_id: r for r in _results(messages) if r.call_id not in self._told}
            for result in unsent.values():
                self._state.setdefault(_OWED, []).append(
                    canonical(arguments.to_json(result.to_dict()))
                )
        for request in history.contents_of(messages):
            if request.user_input_request:
                request.id = request.id or uuid.uuid4().hex
                unreadable = ledger.unreadable.get(asks.call_of(request).id or "", "")
                ledger.drafts[request.id] = asks.describe(request, self.tools, unreadable)


def _results(messages: Iterable[Message]) -> list[Content]:
    ours = (message for message in messages if message.role == "tool")
    return [content for content in history.contents_of(ours) if content.type == "function_result"]


def _remark(answer: Answer) -> str:
    if answer.message or not answer.edited:
        return answer.message
    edited = json.dumps(answer.ask.arguments, ensure_ascii=False)
    return f"An approver edited this call. It ran with these arguments: {edited}"


def _rewrite(result: Content, items: list[Content]) -> None:
    # In place, because the framework stores this very object.
    result.items = items
    result.result = "\n".join(item.text for item in items if item.type == "text" and item.text)


def _block(result: Content) -> str | None:
    """What to tell people, if this is a policy middleware's refusal."""
    text = str(result.result)
    if not text.startswith('{"error": ') or '"context_label": ' not in text:
        return None
    try:
        block = json.loads(text)
        return f"The agent's security policy blocked {block['function']}. {block['error']}."
    except (ValueError, KeyError):
        return None
