"""The check at the tool itself: a gated tool runs only for a start in the journal.

Middleware sees only the calls that an agent of ours makes. Code can also reach a tool directly, or
through an agent that we never saw, so the check holds for every tool and thread of the process.
Each entry to a tool asks `_admit`: its function, any methods of its own, and its MCP server.
"""

import functools
import inspect
import threading
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agent_framework import FunctionTool
from agent_framework.exceptions import ToolException

from bot.framework.adapt import mcp_servers, private_api, tool_arguments
from bot.framework.guard.turn_context import current
from store.records.asks import Ask

Function = Callable[..., Any]


@dataclass(eq=False)
class Permit:
    """One run of one tool, which the journal has started."""

    tool: FunctionTool | Ask
    """An ask stands for a tool that we cannot see, until a call of its name and arguments comes."""
    used: list[object] = field(default_factory=list)
    """A run passes several entries, and a tool may wrap another. Each entry is passed once."""

    def use(self, tool: FunctionTool, entry: object, arguments: Mapping[str, Any]) -> bool:
        if isinstance(self.tool, Ask):
            if tool.name != self.tool.tool or not _has_arguments(self.tool, tool, arguments):
                return False
            self.tool = tool
        if entry in self.used or not any(_covers(each, tool) for each in _layers(self.tool)):
            return False
        self.used.append(entry)
        return True


_permits: ContextVar[list[Permit]] = ContextVar("nodgate_permits")
_using = threading.Lock()


@contextmanager
def permitting(*tools: FunctionTool | Ask) -> Iterator[None]:
    """Let each run once within the block. A task or a thread that outlives it is too late."""
    permits = [Permit(tool) for tool in tools]
    token = _permits.set(permits)
    try:
        yield
    finally:
        with _using:
            permits.clear()
        _permits.reset(token)


@functools.cache
def lock_tools() -> None:
    """From now on, every entry to a gated tool needs a permit."""
    private_api.intercept_tools(_locked, _admit_call, _admit)
    mcp_servers.intercept_calls(lambda tool, arguments: _admit(tool, "server", arguments))


def _is_gated(tool: FunctionTool) -> bool:
    if tool.approval_mode != "never_require":
        return True
    if not (turn_context := current.get()):
        return False
    function = private_api.plain_function(tool)
    return turn_context.guards(tool.name) or function in turn_context.gated_functions


def _admit(tool: FunctionTool, entry: object, arguments: Mapping[str, Any]) -> None:
    """Raise ToolException if the tool is gated, and no permit is left for this entry."""
    if not _is_gated(tool):
        return
    with _using:
        if any(each.use(tool, entry, arguments) for each in _permits.get([])):
            return
    text = (
        f"{tool.name} was not run: it needs approval, but was called where nobody can be asked, "
        "as from another tool. Let the agent call it itself."
    )
    if turn_context := current.get():
        turn_context.refuse(tool.name, text)
    raise ToolException(text)


def _admit_call(tool: FunctionTool, entry: Function, /, *args: Any, **kwargs: Any) -> None:
    given = dict(zip(tool_arguments.parameters_of(tool), args, strict=False)) | kwargs
    _admit(tool, entry, given)


def _locked(tool: FunctionTool, function: Function) -> Function:
    if not _is_gated(tool):
        return function

    def run(*args: Any, **kwargs: Any) -> Any:
        _admit_call(tool, function, *args, **kwargs)
        return function(*args, **kwargs)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        return await run(*args, **kwargs)

    locked = functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run)
    # `inspect.unwrap` would lead past the lock, so supply what others unwrap a function for.
    for name in ("__wrapped__", "func"):
        vars(locked).pop(name, None)
    signature = inspect.Signature(list(tool_arguments.parameters_of(tool).values()))
    vars(locked).update(nodgate_tool=tool, __signature__=signature)
    with suppress(Exception):  # The framework too does without hints that it cannot resolve.
        locked.__annotations__ = typing.get_type_hints(function, include_extras=True)
    return locked


def _covers(approved: FunctionTool, tool: FunctionTool) -> bool:
    if remote := private_api.remote_name(tool):
        # A server makes its tools anew when it reconnects. And a user's own gated tool may stand
        # in front of the server's tool of that name.
        return remote == private_api.remote_name(approved) or tool.name == approved.name
    return tool is approved


def _layers(tool: object) -> Iterator[FunctionTool]:
    """The tool, and those that it was made from, as by `tool(other)` or `tool(other.func)`."""
    seen: list[FunctionTool] = []
    while isinstance(tool, FunctionTool) and tool not in seen:
        seen.append(tool)
        yield tool
        function = private_api.function_of(tool)
        tool = getattr(function, "nodgate_tool", function)


def _has_arguments(ask: Ask, tool: FunctionTool, given: Mapping[str, Any]) -> bool:
    unshown = ("self", "cls", private_api.context_parameter(tool))
    arguments = {name: value for name, value in given.items() if name not in unshown}
    try:
        return arguments == ask.arguments or arguments == private_api.prepare(tool, ask.arguments)
    except TypeError:
        return False
