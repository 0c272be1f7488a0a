"""What the runner of an agent and the runner of a workflow share."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import agent_framework
from agent_framework import FunctionTool, HistoryProvider, RawAgent

from bot.agent import hooks, parts
from bot.agent.arguments import validate
from bot.agent.clerk import Clerk
from bot.agent.ledger import Ledger
from bot.runner import Answer, Journal, ToolInfo
from store.asks import Arguments


def may_add_tools(agent: RawAgent[Any]) -> bool:
    return (
        any(not isinstance(each, HistoryProvider | hooks.Hooks) for each in agent.context_providers)
        or any(
            not isinstance(each, FunctionTool) for each in agent.default_options.get("tools", ())
        )
        or any(server.use_progressive_disclosure for server in agent.mcp_tools)
        # An agent with no tools here may be a front for one that a service hosts.
        or (agent.client.STORES_BY_DEFAULT and not parts.tools_of(agent))  # type: ignore[attr-defined]
    )


class BaseRunner:
    def __init__(self, agents: Sequence[RawAgent[Any]], model_timeout: timedelta) -> None:
        self.framework: str = agent_framework.__version__
        self.tools: Mapping[str, ToolInfo] = parts.tool_infos(agents)
        self.more_tools = any(map(may_add_tools, agents))
        self._functions = {
            name: tool for agent in agents for name, tool in parts.tools_of(agent).items()
        }
        self._model_timeout = model_timeout
        self._running: set[asyncio.Task[Any]] = set()

    def validate(self, tool: str, arguments: Arguments) -> Arguments:
        return validate(self._functions.get(tool), arguments)

    async def drain(self) -> None:
        """Wait for the tools that cancelled turns left running."""
        if self._running:
            await asyncio.wait(self._running)

    def _clerk(self, journal: Journal, ledger: Ledger, answers: Sequence[Answer]) -> Clerk:
        by_key = {answer.ask.key: answer for answer in answers}
        return Clerk(journal, ledger, by_key, self._model_timeout, self._running)
