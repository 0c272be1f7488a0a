"""The check at the tool itself: a gated tool's function runs only for a start in the journal.

Middleware sees only the calls that an agent of ours makes. Code can also reach a tool directly, or
through an agent that we never saw, so the check holds for every tool and thread of the process.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agent_framework import FunctionTool
from agent_framework.exceptions import ToolException

from bot.framework.adapt import private_api, tool_arguments
from bot.framework.guard.turn_context import current
from store.records.asks import Ask

Function = Callable[..., Any]
Args = tuple[Any, ...]
Kwargs = dict[str, Any]


@dataclass(eq=False)
class Permit:
    """One run of one tool, which the journal has started."""

    tool: FunctionTool | Ask
    """An ask stands for a tool that we cannot see, until a call of its name and arguments comes."""
    used: list[Function] = field(default_factory=list)
    """A tool may wrap another tool, or its own function. Each layer runs once."""

    def use(self, tool: FunctionTool, function: Function, args: Args, kwargs: Kwargs) -> bool:
        if isinstance(self.tool, Ask):
            if tool.name != self.tool.tool or not _has_arguments(self.tool, tool, args, kwargs):
                return False
            self.tool = tool
        if function in self.used or tool not in _layers(self.tool):
            return False
        self.used.append(function)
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


def lock_tools() -> None:
    """From now on, whoever takes a gated tool's `func` gets one that needs a permit."""
    private_api.intercept_functions(_locked)


def _locked(tool: FunctionTool, function: Function) -> Function:
    turn_context = current.get()
    ruled = turn_context and turn_context.guards(tool.name)
    if tool.approval_mode == "never_require" and not ruled:
        return function

    def run(*args: Any, **kwargs: Any) -> Any:
        with _using:
            permitted = any(each.use(tool, function, args, kwargs) for each in _permits.get([]))
        if not permitted:
            raise _refusal(tool)
        return function(*args, **kwargs)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        return await run(*args, **kwargs)

    locked = functools.wraps(function)(run_async if inspect.iscoroutinefunction(function) else run)
    vars(locked)["nodgate_tool"] = tool
    return locked


def _layers(tool: object) -> Iterator[FunctionTool]:
    """The tool, and those that it was made from, as by `tool(other)` or `tool(other.func)`."""
    seen: list[FunctionTool] = []
    while isinstance(tool, FunctionTool) and tool not in seen:
        seen.append(tool)
        yield tool
        function = private_api.function_of(tool)
        tool = getattr(function, "nodgate_tool", function)


def _has_arguments(ask: Ask, tool: FunctionTool, args: Args, kwargs: Kwargs) -> bool:
    given = dict(zip(tool_arguments.parameters_of(tool), args, strict=False)) | kwargs
    unshown = ("self", "cls", private_api.context_parameter(tool))
    arguments = {name: value for name, value in given.items() if name not in unshown}
    try:
        return arguments == ask.arguments or arguments == private_api.prepare(tool, ask.arguments)
    except TypeError:
        return False


def _refusal(tool: FunctionTool) -> ToolException:
    text = (
        f"{tool.name} was not run: it needs approval, but was called where nobody can be asked, "
        "as from another tool. Let the agent call it itself."
    )
    if turn_context := current.get():
        turn_context.note(text)
    return ToolException(text)
