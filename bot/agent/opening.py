"""Makes a runner of the user's agent, for as long as the bot runs."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import timedelta

from agent_framework import Workflow

from bot.agent import hooks, parts, private, targets
from bot.agent.agents import AgentRunner
from bot.agent.workflows import WorkflowRunner, check_factory
from bot.runner import Runner


@asynccontextmanager
async def open_runner(
    target: object,
    *,
    signing_key: bytes,
    model_timeout: timedelta = timedelta(minutes=5),
    history_limit: int = 200_000,
) -> AsyncIterator[Runner]:
    """Serve an Agent, or a factory of an Agent or of a Workflow. Raises NodgateError.

    Leaving the block waits for any tool that a cancelled turn left running.
    """
    private.bind_arguments_by_value()
    # The framework runs sync tools on the default executor, as asyncio does DNS look-ups. Threads
    # are made on demand, so a limit that is never reached costs nothing.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(100_000, "tool"))
    built = await targets.build(target)
    agents = targets.agents_of(built)
    for agent in agents:
        hooks.install(agent)
        for _, child in parts.sub_agents(agent):
            parts.check_binding(child)
    async with parts.tools_ready(agents):
        runner: AgentRunner | WorkflowRunner
        if isinstance(built, Workflow):
            await check_factory(target, built)
            runner = WorkflowRunner(target, built, signing_key, model_timeout)
        else:
            runner = AgentRunner(built, model_timeout, history_limit)
        try:
            yield runner
        finally:
            await runner.drain()
