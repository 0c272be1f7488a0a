"""The innermost function middleware: nothing stands between it and the tool."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from agent_framework import (
    FunctionInvocationContext,
    FunctionMiddleware,
    MiddlewareFailure,
    MiddlewareTermination,
)
from agent_framework.exceptions import ToolException, UserInputRequiredException

from bot.framework.adapt import (
    input_requests,
    mcp_servers,
    private_api,
    tool_arguments,
    tool_results,
)
from bot.framework.guard import tool_lock
from bot.framework.guard.turn_context import TurnContext
from bot.runner import Replay, Skip
from store.records.asks import Ask

Next = Callable[[], Awaitable[None]]

in_tool = ContextVar("nodgate_in_tool", default=False)
"""True for a sub-agent. It is part of a started tool, so an aborted turn does not stop it."""


class ToolTimeoutError(ToolException):
    """The tool was cancelled for taking longer than NODGATE_TOOL_TIMEOUT."""


class ToolGuard(FunctionMiddleware):
    def __init__(self, turn_context: TurnContext) -> None:
        self.turn_context = turn_context
        self.ran: set[str] = set()
        """The keys whose result is the tool's own."""

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        turn_context = self.turn_context
        if not in_tool.get():
            turn_context.proceed()
        context.metadata["slack"] = dict(turn_context.controls.slack)
        occurrence = context.metadata.get("function_call_occurrence_id")
        open_ask = turn_context.approval_for(occurrence)
        refusal = turn_context.refusal(open_ask) if open_ask else self._refusal(context, occurrence)
        if refusal is not None:
            context.result = tool_results.contents(refusal)
        elif open_ask is None and occurrence in turn_context.pending_calls.allowed:
            key = await turn_context.open_inner(_auto_approved(context))
            await turn_context.shield(self._run_approved(key, context, call_next))
        elif open_ask is None:
            await self._run_ungated(context, call_next)
        else:
            await turn_context.shield(self._run_approved(open_ask.key, context, call_next))

    def _refusal(self, context: FunctionInvocationContext, occurrence: str | None) -> str | None:
        """Why a call that nobody was asked about may not run."""
        turn_context, tool = self.turn_context, context.function
        pending_calls = turn_context.pending_calls
        if occurrence in pending_calls.unreadable:
            return pending_calls.unreadable[occurrence]
        if tool.approval_mode != "never_require" and occurrence not in pending_calls.allowed:
            why = f"{tool.name} was not run: it needs an approval, and had none."
            turn_context.refuse(tool.name, why)
            return "Not run: nobody approved this call."
        if turn_context.guards(tool.name):
            turn_context.refuse(
                tool.name,
                f"{tool.name} was not run: the policy has a rule for it, but the tool does not ask "
                'for approval. Give it approval_mode="always_require".',
            )
            return "Not run: this tool needs approval, but is not set up to ask for it."
        return None

    async def _run_ungated(self, context: FunctionInvocationContext, call_next: Next) -> None:
        try:
            if server := private_api.server_of(context.function):
                await mcp_servers.revive(server)
            await self._invoke(context, call_next)
        except ToolTimeoutError as error:
            self.turn_context.note(f"The tool {context.function.name} did not finish. {error}")
            context.result = tool_results.contents(f"{error} It may have done part of its work.")
        except (MiddlewareFailure, MiddlewareTermination, UserInputRequiredException):
            raise
        except Exception as error:
            if not isinstance(error, private_api.NotInvoked):
                name = context.function.name
                failed = f"The tool {name} failed: {tool_results.explain(error)}"
                self.turn_context.note(_sub_agent(name, error) or failed)
            raise

    async def _run_approved(
        self, key: str, context: FunctionInvocationContext, call_next: Next
    ) -> None:
        turn_context, tool = self.turn_context, context.function
        server = private_api.server_of(tool)
        try:
            shown = tool_arguments.show(tool, private_api.prepare_call(context))
            if server:
                await mcp_servers.revive(server)
        except private_api.NotInvoked:
            cause = "The tool no longer accepts these arguments."
        except Exception as error:
            cause = f"The tool could not be reached ({tool_results.explain(error)})."
        else:
            hidden = private_api.has_hidden_arguments(context)
            cause = f"It cannot be approved: {input_requests.HIDDEN}." if hidden else ""
        if cause:
            context.result = tool_results.contents(await turn_context.give_up(key, cause))
            return

        verdict = await turn_context.start(key, shown)
        if isinstance(verdict, Skip):
            context.result = tool_results.contents(verdict.message)
            return
        self.ran.add(key)
        if isinstance(verdict, Replay):
            context.result = tool_results.replay(verdict.result)
            return

        context.metadata["approval"] = verdict.approval
        try:
            with mcp_servers.sending_once(), tool_lock.permitting(tool):
                await self._invoke(context, call_next)
        except private_api.ArgumentsChanged:
            self.ran.discard(key)
            await turn_context.release(key)
            raise
        except Exception as error:
            if cause := _why_unknown(error, server):
                await turn_context.lose(key, cause)
                context.result = tool_results.contents(
                    f"Outcome unknown; do not repeat it. {cause}"
                )
                return
            summary = _sub_agent(tool.name, error) or tool_results.explain(error)
            await turn_context.finish(key, tool_results.raised(error), summary, failed=True)
            raise
        summary = tool_results.text_of(tool_results.contents(context.result))
        await turn_context.finish(key, tool_results.returned(context.result), summary)

    async def _invoke(self, context: FunctionInvocationContext, call_next: Next) -> None:
        """Run the tool within its time limit."""
        self.turn_context.controls.report(context.function.name)
        timeout = self.turn_context.tool_timeout
        seconds = timeout.total_seconds() if timeout else None
        try:
            async with asyncio.timeout(seconds) as limit:
                await _call_tool(context, call_next)
        except Exception as error:
            if not limit.expired():
                raise
            raise ToolTimeoutError(f"It was cut off at its time limit of {seconds:g} s.") from error


def _auto_approved(context: FunctionInvocationContext) -> Ask:
    tool = context.function
    return Ask(
        tool=tool.name,
        arguments=tool_arguments.show(tool, private_api.prepare_call(context)),
        secret=tuple(dict.fromkeys(tool_arguments.secret_names(tool.parameters()))),
        auto_approved=True,
    )


def _why_unknown(error: Exception, server: private_api.MCPTool | None) -> str:
    """Why nobody can tell whether the tool took effect, or "" if the error is its own."""
    if isinstance(error, ToolTimeoutError):
        return str(error)
    if mcp_servers.is_lost(error, from_server=server is not None):
        who = f"The MCP server {server.name}" if server else "An MCP server"
        return f"{who} stopped answering during the call."
    return ""


async def _call_tool(context: FunctionInvocationContext, call_next: Next) -> None:
    """Run the tool. However it ends by its own doing, that is an ordinary exception."""
    token = in_tool.set(True)
    try:
        await call_next()
    except SystemExit as error:
        raise ToolException(f"The tool called sys.exit({error.code!r}).") from error
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise ToolException("Something that the tool waited for was cancelled.") from error
    except UserInputRequiredException as error:
        # An answer could only reach this call, not the one inside it that asked.
        for request in error.contents:
            if request.type != input_requests.CONSENT or not input_requests.is_supported(request):
                problem = f"It asked for input ({request.type}) that cannot be passed back to it."
                raise ToolException(problem) from error
        raise
    finally:
        in_tool.reset(token)
    tool_results.contents(context.result)  # Mends its text in place.


def _sub_agent(name: str, error: Exception) -> str | None:
    _, found, rest = str(error).partition("sub-agent requested approval for ")
    if not found:
        return None
    return (
        f"The sub-agent {name} wanted to run {rest.partition('. ')[0]}, which needs approval, so "
        "that was not run. An agent used as a tool cannot wait for a person; use a Workflow."
    )
