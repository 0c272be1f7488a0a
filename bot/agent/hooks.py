"""Our place inside an agent: a last context provider, which adds the innermost middleware.

It is the same for an agent of a workflow, and does nothing outside a turn.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from agent_framework import (
    AgentSession,
    BaseChatClient,
    Content,
    ContextProvider,
    RawAgent,
    SessionContext,
    ToolApprovalMiddleware,
)

from bot.agent import parts, private
from bot.agent.clerk import current
from bot.agent.gate import in_tool
from bot.agent.run import AgentRun

SOURCE = "nodgate"


def install(agent: RawAgent[Any]) -> None:
    """Hook into the agent, once. Raises NodgateError for one whose calls we could not vouch for."""
    parts.check_binding(agent)
    client = parts.check_client(agent)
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
        clerk = current.get()
        if clerk and (clerk.overrules(call.name or "") or clerk.approval_for(call.id)):
            return False
        verdict = rule(call)
        allowed = bool(await verdict if inspect.isawaitable(verdict) else verdict)
        if clerk and allowed:
            clerk.ledger.allowed.append(call.id or call.call_id or "")
        return allowed

    return observed


class Hooks(ContextProvider):
    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        if clerk := current.get():
            if parts.function_middleware(agent, context.get_middleware()):
                clerk.ledger.filtered = True
            tools = parts.tools_of(agent, context.tools)
            for tool in tools.values():
                # A sub-agent can ask nobody, but the policy and the time-out hold for it too.
                child = private.captured(tool.func, RawAgent)
                if child and isinstance(child.client, BaseChatClient):
                    install(child)
            run = context.metadata[SOURCE] = AgentRun(clerk, tools, {} if in_tool.get() else state)
            await run.deliver(context.input_messages, session)
            context.extend_middleware(SOURCE, [run.gate, run])

    async def after_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        if (run := context.metadata.get(SOURCE)) and context.response and not in_tool.get():
            messages = [*context.input_messages, *context.response.messages]
            await run.conclude(messages, remote=bool(session.service_session_id))
