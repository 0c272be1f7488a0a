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

from bot.agent import arguments, asks, outcomes, private, servers
from bot.agent.clerk import Clerk
from bot.runner import Replay, Skip

Next = Callable[[], Awaitable[None]]

in_tool = ContextVar("nodgate_in_tool", default=False)
"""True for a sub-agent. It is part of a started tool, so an aborted turn does not stop it."""


class Gate(FunctionMiddleware):
    def __init__(self, clerk: Clerk) -> None:
        self.clerk = clerk
        self.ran: set[str] = set()
        """The keys whose result is the tool's own."""

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        clerk = self.clerk
        if not in_tool.get():
            clerk.proceed()
        occurrence = context.metadata.get("function_call_occurrence_id")
        open_ask = clerk.approval_for(occurrence)
        refusal = clerk.refusal(open_ask) if open_ask else self._refusal(context, occurrence)
        if refusal is not None:
            context.result = outcomes.contents(refusal)
        elif open_ask is None:
            await self._run_ungated(context, call_next)
        else:
            await clerk.shield(self._run_approved(open_ask.key, context, call_next))

    def _refusal(self, context: FunctionInvocationContext, occurrence: str | None) -> str | None:
        """Why a call that nobody was asked about may not run."""
        clerk, tool = self.clerk, context.function
        if occurrence in clerk.ledger.unreadable:
            return clerk.ledger.unreadable[occurrence]
        if tool.approval_mode != "never_require" and occurrence not in clerk.ledger.allowed:
            clerk.note(f"{tool.name} was not run: it needs an approval, and had none.")
            return "Not run: nobody approved this call."
        if clerk.guards(tool.name):
            clerk.note(
                f"{tool.name} was not run: the policy has a rule for it, but the tool does not ask "
                'for approval. Give it approval_mode="always_require".'
            )
            return "Not run: this tool needs approval, but is not set up to ask for it."
        return None

    async def _run_ungated(self, context: FunctionInvocationContext, call_next: Next) -> None:
        try:
            if server := private.server_of(context.function):
                await servers.revive(server)
            await _invoke(context, call_next)
        except (MiddlewareFailure, MiddlewareTermination, UserInputRequiredException):
            raise
        except Exception as error:
            if not isinstance(error, private.NotInvoked):
                self.clerk.note(_failure(context.function.name, error))
            raise

    async def _run_approved(
        self, key: str, context: FunctionInvocationContext, call_next: Next
    ) -> None:
        clerk, tool = self.clerk, context.function
        server = private.server_of(tool)
        try:
            shown = arguments.show(tool, private.prepare_call(context))
            if server:
                await servers.revive(server)
        except private.NotInvoked:
            cause = "The tool no longer accepts these arguments."
        except Exception as error:
            cause = f"The tool could not be reached ({outcomes.explain(error)})."
        else:
            hidden = private.has_hidden_arguments(context)
            cause = f"It cannot be approved: {asks.HIDDEN}." if hidden else ""
        if cause:
            context.result = outcomes.contents(await clerk.give_up(key, cause))
            return

        verdict = await clerk.start(key, shown)
        if isinstance(verdict, Skip):
            context.result = outcomes.contents(verdict.message)
            return
        self.ran.add(key)
        if isinstance(verdict, Replay):
            context.result = outcomes.replay(verdict.result)
            return

        context.metadata["approval"] = verdict.approval
        try:
            await _invoke(context, call_next)
        except private.ArgumentsChanged:
            self.ran.discard(key)
            await clerk.release(key)
            raise
        except Exception as error:
            if server and servers.is_lost(error):
                cause = f"The MCP server {server.name} stopped answering during the call."
                await clerk.lose(key, cause)
                context.result = outcomes.contents(f"Outcome unknown; do not repeat it. {cause}")
                return
            summary = _sub_agent(tool.name, error) or outcomes.explain(error)
            await clerk.finish(key, outcomes.raised(error), summary, failed=True)
            raise
        summary = outcomes.text_of(outcomes.contents(context.result))
        await clerk.finish(key, outcomes.returned(context.result), summary)


async def _invoke(context: FunctionInvocationContext, call_next: Next) -> None:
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
            if request.type != asks.CONSENT or not asks.is_supported(request):
                problem = f"It asked for input ({request.type}) that cannot be passed back to it."
                raise ToolException(problem) from error
        raise
    finally:
        in_tool.reset(token)
    outcomes.contents(context.result)  # Mends its text in place.


def _sub_agent(name: str, error: Exception) -> str | None:
    _, found, rest = str(error).partition("sub-agent requested approval for ")
    if not found:
        return None
    return (
        f"The sub-agent {name} wanted to run {rest.partition('. ')[0]}, which needs approval, so "
        "that was not run. An agent used as a tool cannot wait for a person; use a Workflow."
    )


def _failure(name: str, error: Exception) -> str:
    return _sub_agent(name, error) or f"The tool {name} failed: {outcomes.explain(error)}"
