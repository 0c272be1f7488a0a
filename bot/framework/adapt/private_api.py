"""Every use of Agent Framework's private state. `inspect_agent` tries it on the installed one."""

import functools
import inspect
from collections.abc import Callable, Mapping
from datetime import timedelta
from types import MethodType
from typing import Any, TypeVar

from agent_framework import (
    AgentSession,
    BackgroundAgentsProvider,
    BaseChatClient,
    ChatMiddlewareLayer,
    FunctionInvocationContext,
    FunctionTool,
    RawAgent,
    _middleware,
    _tools,
)
from agent_framework._mcp import MCPTool as MCPTool
from agent_framework._sessions import is_local_history_conversation_id
from pydantic_core import PydanticSerializationError, to_json

T = TypeVar("T")

ArgumentsChanged = _tools._FunctionArgumentsChangedAfterApproval
"""Raised in place of running a tool; the framework then asks again."""

NotInvoked = (ArgumentsChanged, _tools._FunctionArgumentValidationError)
"""The errors that come from the framework before the tool starts."""

_APPROVALS = "tool_approval"


def _pending(session: AgentSession) -> list[dict[str, Any]]:
    return list(session.state.get(_APPROVALS, {}).get("pending_approval_requests", ()))


def pending_ids(session: AgentSession) -> set[str]:
    """The requests to which the framework would bind an answer."""
    return {request["id"] for request in _pending(session)}


def rewrite_pending(session: AgentSession, occurrence: str, arguments: str) -> None:
    """Change what an approval will run. The framework ignores the arguments in a response."""
    for request in _pending(session):
        if request["function_call"].get("id") == occurrence:
            request["function_call"]["arguments"] = arguments


def forget_pending(session: AgentSession) -> None:
    """Drop all requests, queued ones and collected answers included, so that none can run."""
    session.state.pop(_APPROVALS, None)
    session.state.pop("_function_invocation_budget_state", None)
    for state in session.state.values():
        if isinstance(state, dict):
            state.pop("queued_approval_requests", None)
            state.pop("collected_approval_responses", None)


def is_remote(conversation: str | None) -> bool:
    """Whether this conversation ID means that the provider holds the history."""
    return bool(conversation) and not is_local_history_conversation_id(conversation)


def prepare(tool: FunctionTool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments that the tool's function would get. Raises TypeError."""
    return tool._prepare_arguments(arguments)


def prepare_call(context: FunctionInvocationContext) -> dict[str, Any]:
    """Like `prepare`, for a call under way; no validator runs a second time."""
    return context.function._prepare_context_arguments(context, context.arguments)


def context_parameter(tool: FunctionTool) -> str | None:
    """The name under which the tool's function takes its FunctionInvocationContext."""
    return tool._context_parameter_name


def can_bind(arguments: Mapping[str, Any]) -> bool:
    """Whether the framework can tie an approval to these prepared arguments."""
    token = _tools._argument_comparison_token(dict(arguments))
    return not _tools._contains_opaque_argument_token(token)


def has_hidden_arguments(context: FunctionInvocationContext) -> bool:
    """Whether the security middleware puts hidden content in place of what the model wrote."""
    return bool(context.metadata.get("_rewritten_argument_indices"))


@functools.cache
def bind_arguments_by_value() -> None:
    """Let an approval bind to an Enum, a Path or a URL, and before 1.26 to a date.

    Once any function middleware is present, the framework aborts an approved call that holds a
    value it cannot compare. Adding the guard must not break a tool that worked without it.
    """
    original = _tools._argument_comparison_token

    def token(value: Any) -> Any:
        found = original(value)
        if not isinstance(found, _tools._OpaqueArgumentToken):
            return found
        try:
            return type(value), to_json(value)
        except PydanticSerializationError:
            return found

    _tools._argument_comparison_token = token


def add_chat_layer(client: BaseChatClient[Any]) -> None:
    """Give chat middleware to a custom client that was declared without it."""
    if isinstance(client, ChatMiddlewareLayer):
        return
    layer = type("Layer", (ChatMiddlewareLayer, BaseChatClient), {})
    client.__class__ = type(type(client).__name__, (type(client), layer), {})
    vars(client).update(chat_middleware=[], _cached_chat_middleware_pipeline=None)


def middleware_of(kind: str, *sources: Any) -> list[Any]:
    """The "agent", "chat" or "function" middleware among these lists, with bundles opened."""
    kinds: Mapping[str, Any] = _middleware.categorize_middleware(*sources)
    return list(kinds[kind])


def intercept_tools(
    wrap: Callable[[FunctionTool, Callable[..., Any]], Callable[..., Any]],
    check_call: Callable[..., None],
    check_arguments: Callable[[FunctionTool, object, Mapping[str, Any]], None],
) -> None:
    """Pass each tool's `func` through `wrap` as it is read, and check before its own methods run.

    Those are the ones that a subclass, now or later, or a single tool has in place of the usual.
    A check gets the tool, the method, and the arguments: spread as in a call, or as a mapping.
    """

    def check_invoke(tool: FunctionTool, method: object, /, *args: Any, **kwargs: Any) -> None:
        arguments = kwargs.get("arguments", kwargs)
        check_arguments(tool, method, arguments if isinstance(arguments, Mapping) else {})

    checks: dict[str, Callable[..., None]] = {
        "__call__": check_call,
        "invoke": check_invoke,
        "_invoke_function": check_arguments,
    }

    def checked(
        method: Callable[..., Any], check: Callable[..., None], *, is_bound: bool = False
    ) -> Callable[..., Any]:
        def run(tool: FunctionTool, /, *args: Any, **kwargs: Any) -> Any:
            check(tool, method, *args, **kwargs)
            return method(*args, **kwargs) if is_bound else method(tool, *args, **kwargs)

        async def run_async(tool: FunctionTool, /, *args: Any, **kwargs: Any) -> Any:
            return await run(tool, *args, **kwargs)

        return run_async if inspect.iscoroutinefunction(method) else run

    def intercept(kind: type[FunctionTool]) -> None:
        for name, check in checks.items():
            method, usual = getattr(kind, name, None), getattr(FunctionTool, name, None)
            if method and method is not usual and method.__module__ != __name__:
                setattr(kind, name, checked(method, check))
        for child in kind.__subclasses__():
            intercept(child)

    def init_subclass(kind: type[FunctionTool], /, **options: Any) -> None:
        super(FunctionTool, kind).__init_subclass__(**options)
        intercept(kind)

    def read(tool: FunctionTool, name: str) -> Any:
        value = object.__getattribute__(tool, name)
        # The constructor reads the function before it has set the approval mode.
        if name == "func" and value and hasattr(tool, "approval_mode"):
            return wrap(tool, value)
        if name in checks and name in vars(tool):
            return MethodType(checked(value, checks[name], is_bound=True), tool)
        return value

    intercept(FunctionTool)
    FunctionTool.__getattribute__ = read  # type: ignore[assignment]
    FunctionTool.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment]


def function_of(tool: FunctionTool) -> Callable[..., Any] | None:
    """What the tool was given as its `func`, which may be another tool."""
    function: Callable[..., Any] | None = object.__getattribute__(tool, "func")
    return function


def plain_function(tool: FunctionTool) -> Callable[..., Any] | None:
    """The function at the bottom of a tool that may be made from other tools."""
    function = function_of(tool)
    return plain_function(function) if isinstance(function, FunctionTool) else function


def background_agents(agent: RawAgent[Any]) -> list[RawAgent[Any]]:
    return [
        child
        for provider in agent.context_providers
        if isinstance(provider, BackgroundAgentsProvider)
        for child in provider._agents.values()
        if isinstance(child, RawAgent)
    ]


def code_tools(agent: RawAgent[Any]) -> list[FunctionTool]:
    """The `execute_code` tools that its CodeAct providers will add."""
    found = (getattr(provider, "_execute_code_tool", None) for provider in agent.context_providers)
    return [tool for tool in found if tool]


def server_of(tool: FunctionTool) -> MCPTool | None:
    return captured(tool, MCPTool)  # type: ignore[type-abstract]


def captured(tool: FunctionTool, kind: type[T]) -> T | None:
    """The agent or MCP server behind a tool that the framework made for it."""
    function = function_of(tool)
    cells = getattr(function, "__closure__", None)
    if not (cells and function.__module__.startswith("agent_framework.")):
        return None
    return next((one.cell_contents for one in cells if isinstance(one.cell_contents, kind)), None)


def remote_name(tool: FunctionTool) -> str | None:
    """What its MCP server calls the tool or prompt."""
    return (tool.additional_properties or {}).get("_mcp_remote_name")


def remote_tool(server: MCPTool, name: str, *, prompt: bool) -> FunctionTool | None:
    """The tool or prompt that the server calls so, even if the model is not offered it."""
    for tool in server._functions:
        is_tool = (tool.additional_properties or {}).get("_mcp_is_tool", False)
        if remote_name(tool) == name and is_tool != prompt:
            return tool
    return None


def forwarded(server: MCPTool, tool: FunctionTool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the arguments that reach the MCP server."""
    properties = tool.additional_properties or {}
    if not properties.get("_mcp_is_tool", True) or "_mcp_remote_name" not in properties:
        return dict(arguments)
    plain = {name: value for name, value in arguments.items() if name != "_meta"}
    return server._prepare_call_kwargs(properties["_mcp_remote_name"], plain)[0]


def mcp_session(server: MCPTool) -> Any:
    """The MCP SDK's session, or None. In 1.26 the public attribute is None for a live one."""
    if not hasattr(server, "_connection"):
        return server.session
    client = getattr(server._connection, "client", None)
    return getattr(client or server._connection, "session", None)


def policy_ttl(policy: object) -> timedelta | None:
    """How long a policy middleware, or the config that makes one, keeps a request."""
    policy = getattr(policy, "policy_enforcer", policy)
    if not getattr(policy, "approval_on_violation", False):
        return None
    return getattr(policy, "_pending_approval_ttl", None)
