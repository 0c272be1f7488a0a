"""Makes a runner of the user's agent, for as long as the bot runs."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import timedelta

from agent_framework import Workflow, __version__

from bot.framework import selftest
from bot.framework.adapt import introspection, mcp_servers, private_api
from bot.framework.guard.install import install_guard
from bot.framework.guard.tool_lock import lock_tools
from bot.framework.runners.agent import AgentRunner
from bot.framework.runners.factory import agents_of, build_target, executors_of
from bot.framework.runners.workflow import WorkflowRunner, check_factory
from bot.runner import Runner
from store.errors import NodgateError


@asynccontextmanager
async def open_runner(
    target: object,
    *,
    signing_key: bytes,
    old_keys: Sequence[bytes] = (),
    defined_at: str = "",
    model_timeout: timedelta = timedelta(minutes=5),
    tool_timeout: timedelta | None = None,
    history_limit: int = 200_000,
) -> AsyncIterator[Runner]:
    """Serve an Agent, or a factory of an Agent or of a Workflow. Raises NodgateError.

    `defined_at` is the FILE.py:NAME of the target. Leaving the block waits for any tool that a
    cancelled turn left running.
    """
    private_api.bind_arguments_by_value()
    lock_tools()
    # The framework runs sync tools on the default executor, as asyncio does DNS look-ups. Threads
    # are made on demand, so a limit that is never reached costs nothing.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(100_000, "tool"))
    built = await build_target(target)
    agents = agents_of(built)
    for agent in agents:
        install_guard(agent)
        for _, child in introspection.sub_agents(agent):
            introspection.check_binding(child)
    async with introspection.tools_ready(agents):
        if problem := await selftest.run(with_mcp=bool(mcp_servers.of(agents))):
            raise NodgateError(
                f"agent-framework-core {__version__} failed nodgate's self-test ({problem}); "
                "pin a tested version."
            )
        runner: AgentRunner | WorkflowRunner
        if isinstance(built, Workflow):
            await check_factory(target, built)
            keys = (signing_key, *old_keys)
            runner = WorkflowRunner(target, built, keys, model_timeout, tool_timeout)
        else:
            runner = AgentRunner(built, model_timeout, history_limit, tool_timeout)
        if not runner.name:
            providers = [each for agent in agents for each in agent.context_providers]
            runner.identify(defined_at, [*providers, *executors_of(built)])
        try:
            yield runner
        finally:
            await runner.drain()
