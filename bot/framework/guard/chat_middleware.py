"""Follows one run of one agent, from the answers that go in to the requests that come out."""

import json
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    Content,
    FunctionTool,
    Message,
)

from bot.framework.adapt import (
    call_pairing,
    files,
    input_requests,
    private_api,
    tool_arguments,
    tool_results,
)
from bot.framework.guard import context_window, hosted_tools, model_call
from bot.framework.guard.pending_calls import OpenAsk
from bot.framework.guard.tool_middleware import ToolGuard, in_tool
from bot.framework.guard.turn_context import DROPPED, TurnContext
from bot.rules.execution import canonical_json

_OWED = "owed"


class ChatGuard(ChatMiddleware):
    """It is the innermost chat middleware, so it has the last word on what the model reads."""

    def __init__(
        self, turn_context: TurnContext, tools: dict[str, FunctionTool], state: dict[str, Any]
    ) -> None:
        self._state = state
        self._told: set[str | None] = set()
        """The call IDs whose results the provider has been sent."""
        self.turn_context = turn_context
        self.tools = tools
        self.tool_guard = ToolGuard(turn_context)
        self._delivered: list[OpenAsk] = []
        self._unreadable: dict[str | None, str] = {}
        self._hosted: set[str | None] = set()

    async def deliver(self, messages: Sequence[Message], session: AgentSession) -> None:
        """Bring the answers up to date. A middleware may have held them since an earlier turn."""
        turn_context = self.turn_context
        for response in call_pairing.contents_of(messages):
            if response.type != input_requests.RESPONSE or input_requests.host_of(response):
                continue
            call = input_requests.call_of(response)
            if (open_ask := turn_context.approval_for(call.id)) is None:
                continue
            self._delivered.append(open_ask)
            # ToolApprovalMiddleware puts the call's ID here, by which a replacement is not found.
            response.id = open_ask.request["id"]
            key, tool = open_ask.key, self.tools.get(call.name or "")
            open_ask.refusal = turn_context.refusal(open_ask)
            if open_ask.refusal is None and tool is None:
                cause = f"The agent no longer has a tool named {call.name}."
                open_ask.refusal = await turn_context.give_up(key, cause)
            response.approved = open_ask.refusal is None
            if response.approved and tool and turn_context.answers[key].edited:
                edited = tool_arguments.without_defaults(
                    tool, turn_context.answers[key].ask.arguments
                )
                private_api.rewrite_pending(session, call.id or "", json.dumps(edited))

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        turn_context, options = self.turn_context, context.options or {}
        if not in_tool.get():
            turn_context.proceed()
        messages = self._well_formed(context)
        await self._report(messages, last_chance=True)
        context_window.clip_results(messages)
        context.messages = files.attach(messages, turn_context.files)
        if answers := hosted_tools.answers_in(context.messages):
            response = await turn_context.shield(
                hosted_tools.send(turn_context, context, call_next)
            )
            self._hosted.update(answer.id for answer in answers)
        else:
            response = await context_window.call(turn_context, context, call_next, self._state)
        hosted_tools.link_calls(response)
        model_call.screen(turn_context, response)
        context_window.remember(context, response, self._state)
        if response.finish_reason == "length" and not in_tool.get():
            # A call that is cut off goes back to the model, which then has more to say.
            calls = filter(call_pairing.is_local_call, call_pairing.contents_of(response.messages))
            turn_context.truncated |= not list(calls)
        self._state.pop(_OWED, None)
        self._told |= {each.call_id for each in call_pairing.results_in(messages)}
        self._told -= {each.call_id for each in call_pairing.contents_of(response.messages)}
        self.tools.update(
            (tool.name, tool)
            for tool in options.get("tools") or ()
            if isinstance(tool, FunctionTool)
        )
        self._unreadable = {
            call.call_id: turn_context.pending_calls.unreadable[call.id]
            for call in call_pairing.contents_of(response.messages)
            if call.id in turn_context.pending_calls.unreadable
        }
        context.result = model_call.as_stream(response) if context.stream else response

    def _well_formed(self, context: ChatContext) -> list[Message]:
        """The call's messages as a provider accepts them, with the results that it is owed."""
        messages = call_pairing.without_controls(
            hosted_tools.without(context.messages, self._hosted)
        )
        if owed := self._state.get(_OWED):
            present = {each.call_id for each in call_pairing.results_in(messages)}
            results = [Content.from_dict(json.loads(each)) for each in owed]
            messages.insert(0, Message("tool", [r for r in results if r.call_id not in present]))
        return call_pairing.pair_calls_with_results(
            messages, whole=not context_window.is_remote(context)
        )

    async def _report(self, messages: Sequence[Message], *, last_chance: bool) -> None:
        """Put into each result what people said, and what became of the call."""
        turn_context = self.turn_context
        for call_id, problem in self._unreadable.items():
            if result := call_pairing.result_of(call_id, messages):
                tool_results.set_items(result, tool_results.contents(problem))
        for open_ask in list(self._delivered):
            key, result = open_ask.key, call_pairing.result_of(open_ask.call.call_id, messages)
            if result is None and not last_chance:
                continue
            self._delivered.remove(open_ask)
            told = open_ask.refusal
            if told is None and key not in turn_context.journalled:
                if block := _block(result) if result else None:
                    turn_context.note(block)
                cause = block or DROPPED
                told = await turn_context.give_up(key, cause)
                if result and result.result != call_pairing.NO_RESULT:
                    told = f"{result.result}\n{told}"
            turn_context.settle(open_ask)
            if result and told is not None:
                tool_results.set_items(result, tool_results.contents(told))
            elif result and key in self.tool_guard.ran and turn_context.answers[key].message:
                remark = tool_results.contents(turn_context.answers[key].message)
                tool_results.set_items(result, [*(result.items or ()), *remark])

    async def conclude(self, messages: Sequence[Message], *, remote: bool) -> None:
        """Take stock of all that went in and came out."""
        turn_context = self.turn_context
        await self._report(messages, last_chance=False)
        context_window.clip_results(messages)
        pending_calls = turn_context.pending_calls
        unanswered = pending_calls.unanswered
        for content in call_pairing.contents_of(messages):
            if call_pairing.is_local_call(content) and content.call_id not in unanswered:
                unanswered.append(content.call_id or "")
            elif content.type == "function_result":
                if content.call_id in unanswered:
                    unanswered.remove(content.call_id)
                if block := _block(content):
                    turn_context.note(block)
        if remote:
            # A run that pauses again, or is cut off, drops results that the provider waits for.
            results = call_pairing.results_in(messages)
            unsent = {each.call_id: each for each in results if each.call_id not in self._told}
            for result in unsent.values():
                self._state.setdefault(_OWED, []).append(
                    canonical_json(tool_arguments.to_json(result.to_dict()))
                )
        for request in call_pairing.contents_of(messages):
            if request.user_input_request:
                request.id = request.id or uuid.uuid4().hex
                why = pending_calls.unreadable.get(input_requests.call_of(request).id or "", "")
                pending_calls.drafts[request.id] = input_requests.describe(request, self.tools, why)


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
