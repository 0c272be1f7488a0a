"""Our place inside an agent: a last context provider, which adds the innermost middleware.

It is the same for an agent of a workflow, and does nothing outside a turn.
"""

import inspect
import json
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from agent_framework import (
    AgentSession,
    BaseChatClient,
    ChatContext,
    ChatMiddleware,
    Content,
    ContextProvider,
    FunctionTool,
    Message,
    RawAgent,
    SessionContext,
    ToolApprovalMiddleware,
)

from bot.agent import arguments, asks, history, hosted, outcomes, private, provider
from bot.agent.attempt import Attempt, current
from bot.agent.gate import Gate
from bot.agent.ledger import Entry
from store.errors import NodgateError

SOURCE = "nodgate"


def configuration(agent: RawAgent[Any]) -> dict[str, Any]:
    return getattr(agent.client, "function_invocation_configuration", {})


def is_unbound(agent: RawAgent[Any]) -> bool:
    return bool(configuration(agent).get("disable_approval_response_binding"))


def tools_of(agent: RawAgent[Any], more: Iterable[object] = ()) -> dict[str, FunctionTool]:
    tools = [
        *configuration(agent).get("additional_tools", ()),
        *agent.default_options.get("tools", ()),
        *(tool for server in agent.mcp_tools for tool in server.functions),
        *more,
    ]
    return {tool.name: tool for tool in tools if isinstance(tool, FunctionTool)}


def check_client(agent: RawAgent[Any]) -> BaseChatClient[Any]:
    if not isinstance(agent.client, BaseChatClient):
        raise NodgateError(
            f"The agent's client, a {type(agent.client).__name__}, takes no middleware, so its "
            "tools cannot be guarded; derive it from BaseChatClient."
        )
    return agent.client


def install(agent: RawAgent[Any]) -> None:
    """Hook into the agent, once. Raises NodgateError for one whose calls we could not vouch for."""
    if is_unbound(agent):
        raise NodgateError(
            "The agent's client sets disable_approval_response_binding, which lets a tool run on "
            "an approval that was never asked for; remove that setting."
        )
    client = check_client(agent)
    if any(isinstance(each, Hooks) for each in agent.context_providers):
        return
    private.add_chat_layer(client)
    agent.context_providers.append(Hooks(SOURCE))
    for middleware in private.middleware_of("agent", agent.middleware):
        if isinstance(middleware, ToolApprovalMiddleware):
            middleware.auto_approval_rules = tuple(map(_observed, middleware.auto_approval_rules))


def _observed(rule: Callable[[Content], bool | Awaitable[bool]]) -> Callable[[Content], Any]:
    """The user's automatic approval, made known to the gate. It yields to our policy's rules."""

    async def observed(call: Content) -> bool:
        attempt = current.get()
        if attempt and (attempt.guards(call.name or "") or attempt.entry_for(call.id)):
            return False
        verdict = rule(call)
        allowed = bool(await verdict if inspect.isawaitable(verdict) else verdict)
        if attempt and allowed:
            attempt.ledger.allowed.append(call.id or call.call_id or "")
        return allowed

    return observed


class Hooks(ContextProvider):
    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        if attempt := current.get():
            client = getattr(agent.client, "function_middleware", None)
            if private.middleware_of(
                "function", client, agent.middleware, context.get_middleware()
            ):
                attempt.ledger.filtered = True
            run = context.metadata[SOURCE] = Run(attempt, tools_of(agent, context.tools))
            await run.deliver(context.input_messages, session)
            context.extend_middleware(SOURCE, [run.gate, run])

    async def after_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        if (run := context.metadata.get(SOURCE)) and context.response:
            await run.conclude(context.input_messages, context.response.messages)


class Run(ChatMiddleware):
    """One run of one agent, from the answers that go in to the requests that come out."""

    def __init__(self, attempt: Attempt, tools: dict[str, FunctionTool]) -> None:
        self.attempt = attempt
        self.tools = tools
        self.gate = Gate(attempt)
        self._delivered: list[Entry] = []
        self._unreadable: dict[str | None, str] = {}
        self._hosted: set[str | None] = set()

    async def deliver(self, messages: Sequence[Message], session: AgentSession) -> None:
        """Bring the answers up to date. A middleware may have held them since an earlier turn."""
        attempt = self.attempt
        for response in _contents(messages):
            if response.type != asks.RESPONSE or asks.host_of(response):
                continue
            call = asks.call_of(response)
            if (entry := attempt.entry_for(call.id)) is None:
                continue
            self._delivered.append(entry)
            key, tool = entry.ask.key, self.tools.get(call.name or "")
            entry.refusal = attempt.refusal(entry)
            if entry.refusal is None and tool is None:
                cause = f"The agent no longer has a tool named {call.name}."
                entry.refusal = await attempt.give_up(key, cause)
            response.approved = entry.refusal is None
            if response.approved and tool and attempt.answers[key].edited:
                edited = arguments.without_defaults(tool, attempt.answers[key].ask.arguments)
                private.rewrite_pending(session, call.id or "", json.dumps(edited))

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        attempt, options = self.attempt, context.options or {}
        attempt.proceed()
        whole = not private.is_remote(options.get("conversation_id"))
        messages = hosted.without(context.messages, self._hosted) if self._hosted else None
        context.messages = history.mend(messages or context.messages, whole=whole)
        await self._report(context.messages, last_chance=True)
        if answers := hosted.answers_in(context.messages):
            response = await attempt.shield(hosted.send(attempt, context, call_next))
            self._hosted.update(answer.id for answer in answers)
        else:
            response = await provider.call(attempt, context, call_next)
        provider.screen(attempt, response)
        self.tools.update(
            (tool.name, tool)
            for tool in options.get("tools") or ()
            if isinstance(tool, FunctionTool)
        )
        self._unreadable = {
            call.call_id: attempt.ledger.unreadable[call.id]
            for call in _contents(response.messages)
            if call.id in attempt.ledger.unreadable
        }
        context.result = provider.as_stream(response) if context.stream else response

    async def _report(self, messages: Sequence[Message], *, last_chance: bool) -> None:
        """Put into each result what people said, and what became of the call."""
        attempt = self.attempt
        for call_id, problem in self._unreadable.items():
            if result := history.result_of(call_id, messages):
                _rewrite(result, outcomes.contents(problem))
        for entry in list(self._delivered):
            key, result = entry.ask.key, history.result_of(entry.call.call_id, messages)
            if result is None and not last_chance:
                continue
            self._delivered.remove(entry)
            told = entry.refusal
            if told is None and key not in attempt.heard:
                block = _block(result) if result else None
                cause = block or "The framework or a middleware of the agent did not run the tool."
                told = await attempt.give_up(key, cause)
                if result and result.result != history.NO_RESULT and told.startswith("Not run"):
                    told = None
            attempt.settle(entry)
            if result and told is not None:
                _rewrite(result, outcomes.contents(told))
            elif result and key in self.gate.ran:
                _rewrite(result, [*(result.items or ()), *self._remarks(key)])

    def _remarks(self, key: str) -> list[Content]:
        answer = self.attempt.answers[key]
        remarks = [answer.message] if answer.message else []
        if answer.edited:
            edited = json.dumps(answer.ask.arguments, ensure_ascii=False)
            remarks.insert(
                0, f"An approver edited this call. It ran with these arguments: {edited}"
            )
        return [Content.from_text(arguments.clean(remark)) for remark in remarks]

    async def conclude(self, inputs: Sequence[Message], outputs: Sequence[Message]) -> None:
        attempt = self.attempt
        await self._report(outputs, last_chance=False)
        ledger = attempt.ledger
        for content in _contents([*inputs, *outputs]):
            if history.is_local_call(content) and content.call_id not in ledger.unanswered:
                ledger.unanswered.append(content.call_id or "")
            elif content.type == "function_result":
                if content.call_id in ledger.unanswered:
                    ledger.unanswered.remove(content.call_id)
                if block := _block(content):
                    attempt.note(block)
        for request in _contents(outputs):
            if request.user_input_request:
                request.id = request.id or uuid.uuid4().hex
                unreadable = ledger.unreadable.get(asks.call_of(request).id or "", "")
                ledger.drafts[request.id] = asks.describe(request, self.tools, unreadable)


def _contents(messages: Iterable[Message]) -> list[Content]:
    return [content for message in messages for content in message.contents]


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
