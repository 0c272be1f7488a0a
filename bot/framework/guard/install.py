"""Puts the guard into an agent, as a last context provider, which adds the innermost middleware.

It is the same for an agent of a workflow, and does nothing outside a turn. `tool_lock` stops the
calls that pass it by.
"""

from typing import Any

from agent_framework import AgentSession, BaseChatClient, ContextProvider, RawAgent, SessionContext

from bot.framework.adapt import introspection, private_api
from bot.framework.guard import auto_approval
from bot.framework.guard.chat_middleware import ChatGuard
from bot.framework.guard.tool_middleware import in_tool
from bot.framework.guard.turn_context import current

SOURCE = "nodgate"


def install_guard(agent: RawAgent[Any]) -> None:
    """Add the guard, once. Raises NodgateError for an agent whose calls it could not see."""
    introspection.check_binding(agent)
    client = introspection.check_client(agent)
    if any(isinstance(each, GuardProvider) for each in agent.context_providers):
        return
    private_api.add_chat_layer(client)
    agent.context_providers.append(GuardProvider(SOURCE))
    auto_approval.watch_rules(agent)


class GuardProvider(ContextProvider):
    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        if turn_context := current.get():
            if introspection.function_middleware(agent, context.get_middleware()):
                turn_context.pending_calls.filtered = True
            tools = introspection.tools_of(agent, context.tools)
            turn_context.gated_functions += introspection.gated_functions(tools.values())
            for tool in tools.values():
                # A sub-agent can ask nobody, but the policy and the time-out hold for it too.
                child = private_api.captured(tool, RawAgent)
                if child and isinstance(child.client, BaseChatClient):
                    install_guard(child)
            run = context.metadata[SOURCE] = ChatGuard(
                turn_context, tools, {} if in_tool.get() else state
            )
            await run.deliver(context.input_messages, session)
            context.extend_middleware(SOURCE, [run.tool_guard, run])

    async def after_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        if (run := context.metadata.get(SOURCE)) and context.response and not in_tool.get():
            messages = [*context.input_messages, *context.response.messages]
            await run.conclude(messages, remote=bool(session.service_session_id))
