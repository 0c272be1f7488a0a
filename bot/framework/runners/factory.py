"""What the user pointed us at: an agent, or a factory of an agent or of a workflow."""

import inspect
from collections.abc import Iterator
from typing import Any

from agent_framework import (
    AgentExecutor,
    Executor,
    RawAgent,
    Workflow,
    WorkflowAgent,
    WorkflowExecutor,
)

from bot.framework.adapt import tool_results
from store.errors import NodgateError


async def build_target(target: object) -> RawAgent[Any] | Workflow:
    """Raises NodgateError for anything that cannot be served."""
    if isinstance(target, Workflow):
        raise NodgateError(
            "A Workflow runs one conversation at a time; name a function that builds one instead."
        )
    built = target
    if callable(target) and not isinstance(target, RawAgent):
        try:
            built = target()
            if inspect.isawaitable(built):
                built = await built
        except Exception as error:
            raise NodgateError(
                f"The agent's factory failed ({tool_results.explain(error)}); it must take no "
                "arguments and return an Agent or a Workflow."
            ) from error
    if isinstance(built, WorkflowAgent):
        raise NodgateError(
            "Workflow.as_agent() cannot resume in another process; name a function that returns "
            "the Workflow itself."
        )
    if not isinstance(built, RawAgent | Workflow):
        raise NodgateError(
            "Expected an Agent, or a function that returns an Agent or a Workflow, but got a "
            f"{type(built).__name__}; check the name after the colon."
        )
    return built


def agents_of(built: RawAgent[Any] | Workflow) -> list[RawAgent[Any]]:
    """The agents that can be guarded. Those inside a custom executor are not among them."""
    if isinstance(built, RawAgent):
        return [built]
    found = (each.agent for each in executors_of(built) if isinstance(each, AgentExecutor))
    return [agent for agent in found if isinstance(agent, RawAgent)]


def executors_of(built: RawAgent[Any] | Workflow) -> Iterator[Executor]:
    """Those of nested workflows too."""
    for executor in built.get_executors_list() if isinstance(built, Workflow) else ():
        if isinstance(executor, WorkflowExecutor):
            yield from executors_of(executor.workflow)
        else:
            yield executor
