"""The user's agent, for commands that look at its tools and never call its model."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.policy.errors import suggest
from bot.policy.model import Policy
from bot.policy.tool_checks import check_tools
from bot.runner import InvalidArgumentsError, Runner
from nodgate.settings import MissingModelError, Settings
from store.errors import NodgateError
from store.records.asks import Arguments

UNCHECKED = "Without the agent (NODGATE_AGENT), the name is unchecked and no defaults apply."


def load_without_model(settings: Settings) -> object:
    """Load the agent, giving an OpenAI client that has no key a placeholder, as CI needs."""
    try:
        return settings.load_agent()
    except MissingModelError:
        for name in ("OPENAI_API_KEY", "OPENAI_MODEL"):
            os.environ[name] = os.environ.get(name) or "unused"
        return settings.load_agent()


@dataclass(frozen=True)
class Tools:
    policy: Policy
    runner: Runner | None = None
    problem: str = ""
    """Why the agent did not load."""

    def as_it_would_run(self, tool: str, given: Arguments) -> Arguments | None:
        """Validate the arguments and fill in defaults. None if the tool is not gated."""
        runner = self.runner
        if self.problem or (self.policy.is_api_tool(tool) and not self._has(tool)):
            return given
        if not runner:
            raise NodgateError(
                f'There is no agent here, and api_tools has no "{tool}". '
                f"{suggest(tool, self.policy.api_tools)} For an agent's tool, set NODGATE_AGENT."
            )
        if not self._has(tool):
            if runner.more_tools:
                return given
            hint = suggest(tool, list(runner.tools))
            raise NodgateError(f'The agent has no tool "{tool}". {hint}')
        try:
            return runner.validate(tool, given) if runner.tools[tool].gated else None
        except InvalidArgumentsError as error:
            raise NodgateError(f"{tool} would refuse these args: {error}") from error

    def _has(self, tool: str) -> bool:
        return self.runner is not None and tool in self.runner.tools


@asynccontextmanager
async def open_tools(settings: Settings, policy: Policy) -> AsyncIterator[Tools]:
    """Open the agent if there is one and it loads. Raises if the policy does not fit its tools."""
    target, problem = None, ""
    try:
        target = load_without_model(settings) if settings.wants_agent(policy) else None
    except NodgateError as error:
        problem = str(error)
    if target is None:
        yield Tools(policy, problem=problem)
        return
    from bot.framework import open_runner

    async with open_runner(target, signing_key=b"") as runner:
        check_tools(policy, runner.tools, more_tools=runner.more_tools)
        yield Tools(policy, runner)
