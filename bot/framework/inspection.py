"""What `nodgate check` wants to know about an agent and the installed framework."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import agent_framework
from agent_framework import RawAgent, Workflow

from bot.framework import selftest
from bot.framework.adapt import introspection, mcp_servers, private_api
from bot.framework.runners.base import may_add_tools
from bot.framework.runners.factory import agents_of, build_target
from bot.framework.runners.workflow import check_factory
from bot.runner import ToolInfo


@dataclass(frozen=True)
class Inspection:
    framework: str
    """The version of agent-framework-core."""
    self_test: str
    """Why a scripted pause and resume failed on that version; empty if it passed."""
    tools: Mapping[str, ToolInfo]
    more_tools: bool
    """Whether others may appear at run time."""
    binding_disabled: bool
    """Whether a client sets disable_approval_response_binding, which `open_runner` refuses."""
    sub_agents: Mapping[str, Sequence[str]]
    """For each agent used as a tool, its gated tools, which no person can be asked about."""
    policy_ttl: timedelta | None
    """The shortest time for which a policy middleware keeps a request, if any is limited."""


async def inspect_agent(target: object) -> Inspection:
    """Look at the target without calling its model or tools. Raises NodgateError."""
    built = await build_target(target)
    if isinstance(built, Workflow):
        await check_factory(target, built)
    agents = agents_of(built)
    for agent in agents:
        introspection.check_client(agent)
    async with introspection.tools_ready(agents):
        tools = introspection.tool_infos(agents)
    sub_agents = [found for agent in agents for found in introspection.sub_agents(agent)]
    return Inspection(
        framework=agent_framework.__version__,
        self_test=await selftest.run(with_mcp=bool(mcp_servers.of(agents))),
        tools=tools,
        more_tools=isinstance(built, Workflow) or any(map(may_add_tools, agents)),
        binding_disabled=any(
            map(introspection.is_unbound, [*agents, *(child for _, child in sub_agents)])
        ),
        sub_agents={name: gated for name, child in sub_agents if (gated := _gated_tools(child))},
        policy_ttl=min((ttl for agent in agents for ttl in _policy_ttls(agent)), default=None),
    )


def _policy_ttls(agent: RawAgent[Any]) -> Iterator[timedelta]:
    policies = [*introspection.function_middleware(agent), *agent.context_providers]
    return filter(None, map(private_api.policy_ttl, policies))


def _gated_tools(agent: RawAgent[Any]) -> list[str]:
    return introspection.gated_names(introspection.tools_of(agent).values())
