"""What the runner of an agent and the runner of a workflow share."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import agent_framework
from agent_framework import FunctionTool, HistoryProvider, RawAgent

from bot.framework.adapt import files, introspection
from bot.framework.adapt.tool_arguments import validate
from bot.framework.guard.install import GuardProvider
from bot.framework.guard.pending_calls import PendingCalls
from bot.framework.guard.turn_context import TurnContext
from bot.framework.runners import identity
from bot.runner import Answer, ToolInfo, ToolJournal, TurnControls
from store.records.asks import Arguments


def may_add_tools(agent: RawAgent[Any]) -> bool:
    providers, tools = agent.context_providers, agent.default_options.get("tools", ())
    return (
        any(not isinstance(each, HistoryProvider | GuardProvider) for each in providers)
        or any(not isinstance(each, FunctionTool) for each in tools)
        or any(server.use_progressive_disclosure for server in agent.mcp_tools)
        # An agent with no tools here may be a front for one that a service hosts.
        or (agent.client.STORES_BY_DEFAULT and not introspection.tools_of(agent))  # type: ignore[attr-defined]
    )


class BaseRunner:
    def __init__(
        self,
        agents: Sequence[RawAgent[Any]],
        model_timeout: timedelta,
        tool_timeout: timedelta | None,
    ) -> None:
        self.framework: str = agent_framework.__version__
        self.tools: Mapping[str, ToolInfo] = introspection.tool_infos(agents)
        self.more_tools = any(map(may_add_tools, agents))
        self.identities: Mapping[str, str] = {}
        self._functions = {
            name: tool for agent in agents for name, tool in introspection.tools_of(agent).items()
        }
        self._model_timeout, self._tool_timeout = model_timeout, tool_timeout
        self._running: set[asyncio.Task[Any]] = set()

    def identify(self, defined_at: str, sources: Iterable[object]) -> None:
        """Give its asks an identity, as an agent without a name needs."""
        theirs = [each for each in sources if not isinstance(each, GuardProvider)]
        self.identities = identity.identities(
            defined_at, self._functions, theirs if self.more_tools else None
        )

    def validate(self, tool: str, arguments: Arguments) -> Arguments:
        return validate(self._functions.get(tool), arguments)

    async def drain(self) -> None:
        """Wait for the tools that cancelled turns left running."""
        if self._running:
            await asyncio.wait(self._running)

    def _turn_context(
        self,
        journal: ToolJournal,
        pending_calls: PendingCalls,
        answers: Sequence[Answer],
        controls: TurnControls | None,
    ) -> TurnContext:
        by_key = {answer.ask.key: answer for answer in answers}
        controls = controls or TurnControls()
        return TurnContext(
            journal,
            pending_calls,
            by_key,
            controls,
            files.by_digest(controls.files),
            self._model_timeout,
            self._tool_timeout,
            self._running,
            self.identities,
        )
