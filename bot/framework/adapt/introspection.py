"""What an agent is made of: its client, tools and middleware, and whether we can guard them."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from agent_framework import BaseChatClient, FunctionTool, RawAgent

from bot.framework.adapt import mcp_servers, private_api
from bot.framework.adapt.tool_arguments import show
from bot.runner import ToolInfo
from store.errors import NodgateError

_TYPES = {"string": "string", "number": "number", "integer": "number", "boolean": "boolean"}


def _configuration(agent: RawAgent[Any]) -> dict[str, Any]:
    return getattr(agent.client, "function_invocation_configuration", {})


def is_unbound(agent: RawAgent[Any]) -> bool:
    return bool(_configuration(agent).get("disable_approval_response_binding"))


def tools_of(agent: RawAgent[Any], more: Iterable[object] = ()) -> dict[str, FunctionTool]:
    tools = [
        *_configuration(agent).get("additional_tools", ()),
        *agent.default_options.get("tools", ()),
        *(tool for server in agent.mcp_tools for tool in server.functions),
        *more,
    ]
    return {tool.name: tool for tool in tools if isinstance(tool, FunctionTool)}


def tool_infos(agents: Sequence[RawAgent[Any]]) -> dict[str, ToolInfo]:
    """A name that several agents use counts as gated only if all of them gate it."""
    infos: dict[str, ToolInfo] = {}
    for agent in agents:
        for name, tool in tools_of(agent).items():
            gated = tool.approval_mode == "always_require" or tool.declaration_only
            if name not in infos or not gated:
                schemas = tool.parameters().get("properties", {})
                types = {key: kind for key in schemas if (kind := _sole_type(schemas[key]))}
                infos[name] = ToolInfo(name, gated, frozenset({*schemas, *show(tool, {})}), types)
    return infos


def _sole_type(schema: Any) -> str | None:
    options = schema.get("anyOf", [schema]) if isinstance(schema, dict) else ()
    named = {str(each.get("type")) if isinstance(each, dict) else "" for each in options}
    types = {_TYPES.get(name) for name in named - {"null"}}
    return types.pop() if len(types) == 1 else None


def sub_agents(
    agent: RawAgent[Any], above: tuple[int, ...] = ()
) -> Iterator[tuple[str, RawAgent[Any]]]:
    """The agents that it uses as tools, at any depth, each with its tool's name."""
    above = (*above, id(agent))
    for name, tool in tools_of(agent).items():
        child = private_api.captured(tool, RawAgent)
        if child and id(child) not in above:
            yield name, child
            yield from sub_agents(child, above)


def function_middleware(agent: RawAgent[Any], *more: object) -> list[Any]:
    """That of the agent's client, its own, and any among `more`."""
    on_client = getattr(agent.client, "function_middleware", None)
    return private_api.middleware_of("function", on_client, agent.middleware, *more)


def check_binding(agent: RawAgent[Any]) -> None:
    if is_unbound(agent):
        raise NodgateError(
            "The agent's client sets disable_approval_response_binding, which lets a tool run on "
            "an approval that was never asked for; remove that setting."
        )


def check_client(agent: RawAgent[Any]) -> BaseChatClient[Any]:
    if not isinstance(agent.client, BaseChatClient):
        raise NodgateError(
            f"The agent's client, a {type(agent.client).__name__}, takes no middleware, so its "
            "tools cannot be guarded; derive it from BaseChatClient."
        )
    return agent.client


@asynccontextmanager
async def tools_ready(agents: Sequence[RawAgent[Any]]) -> AsyncIterator[None]:
    """Connect the MCP servers, which only then list their tools, and check every tool."""
    async with mcp_servers.connected(mcp_servers.of(agents)):
        for agent in agents:
            _check_tools(agent)
            for each in (agent, *(child for _, child in sub_agents(agent))):
                _check_paths(each)
        _check_functions([tool for agent in agents for tool in _tools_within(agent)])
        yield


def _check_tools(agent: RawAgent[Any]) -> None:
    """The framework runs a tool unasked if it does not understand its approval_mode."""
    for tool in tools_of(agent).values():
        if tool.approval_mode not in ("always_require", "never_require"):
            raise NodgateError(
                f"The tool {tool.name} has an approval_mode that this version of Agent Framework "
                'ignores, so it would never ask; use "always_require" or "never_require".'
            )


def _check_paths(agent: RawAgent[Any]) -> None:
    """Refuse gated tools in the places where we know that no call could be asked about."""
    for tool in (*tools_of(agent).values(), *private_api.code_tools(agent)):
        if names := gated_names(getattr(tool, "get_tools", list)()):
            raise NodgateError(
                f"{tool.name} (CodeAct) has gated tools ({', '.join(names)}), but code cannot wait "
                "for an approval; give those tools to the agent itself."
            )
    for child in private_api.background_agents(agent):
        if names := gated_names(tools_of(child).values()):
            raise NodgateError(
                f"The background agent {child.name} has gated tools ({', '.join(names)}), but "
                "cannot wait for an approval; give them to the main agent, or use a Workflow."
            )


def _tools_within(agent: RawAgent[Any]) -> Iterator[FunctionTool]:
    """Its own tools, and those of its sub-agents, its background agents and its CodeAct."""
    children = [child for _, child in sub_agents(agent)]
    for each in (agent, *children, *private_api.background_agents(agent)):
        for tool in (*tools_of(each).values(), *private_api.code_tools(each)):
            yield tool
            yield from getattr(tool, "get_tools", list)()


def _check_functions(tools: Sequence[FunctionTool]) -> None:
    gated = gated_functions(tools)
    for tool in tools:
        if tool.approval_mode == "never_require" and private_api.plain_function(tool) in gated:
            raise NodgateError(
                f"The tool {tool.name} asks nobody, but runs the same function as a gated tool; "
                "gate it too, or give it a function of its own."
            )


def gated_functions(tools: Iterable[FunctionTool]) -> list[object]:
    gated = (tool for tool in tools if tool.approval_mode == "always_require")
    return list(filter(None, map(private_api.plain_function, gated)))


def gated_names(tools: Iterable[FunctionTool]) -> list[str]:
    return [tool.name for tool in tools if tool.approval_mode == "always_require"]
