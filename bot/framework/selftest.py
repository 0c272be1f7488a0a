"""A scripted pause and resume, to learn whether the installed framework keeps our promises."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    FunctionTool,
    MCPStdioTool,
    Message,
)
from agent_framework.exceptions import ToolException
from pydantic import JsonValue

from bot.framework import selftest_server
from bot.framework.adapt import call_pairing, private_api, tool_results
from bot.framework.guard.install import install_guard
from bot.framework.guard.tool_lock import lock_tools
from bot.framework.runners.agent import AgentRunner
from bot.runner import Answer, Instruction, Replay, Skip, Start
from store.records.asks import Arguments, Ask

TIMEOUT = timedelta(minutes=1)


class _Script(FunctionInvocationLayer[Any], ChatMiddlewareLayer[Any], BaseChatClient[Any]):
    """Asks for three payments, and then repeats their results."""

    def _inner_get_response(self, *, messages: Sequence[Message], **_: Any) -> Any:
        async def respond() -> ChatResponse[Any]:
            results = [
                str(content.result)
                for content in call_pairing.contents_of(messages)
                if content.type == "function_result"
            ]
            calls = [
                Content.from_function_call(f"call{n}", "pay", arguments=f'{{"amount": "{n}"}}')
                for n in (1, 2, 3)
            ]
            return ChatResponse(messages=[Message("assistant", [*results] or [*calls])])

        return respond()


class _Journal:
    def __init__(self) -> None:
        self.results: dict[str, JsonValue] = {}
        self.lost: list[str] = []

    async def open_inner(self, ask: Ask) -> str:
        raise RuntimeError("No sub-agent was given.")

    async def start(self, key: str, arguments: Arguments) -> Start | Replay | Skip:
        return Replay(self.results[key]) if key in self.results else Start({})

    async def finish(self, key: str, *, result: JsonValue, summary: str, failed: bool) -> None:
        self.results[key] = result

    async def lose(self, key: str, cause: str) -> None:
        self.lost.append(key)

    async def not_run(self, key: str, cause: str) -> None:
        raise RuntimeError(cause)

    async def release(self, key: str) -> None:
        raise RuntimeError("The framework asked again about an approved call.")

    async def refused(self, tool: str, why: str) -> None:
        raise RuntimeError(why)

    def guards(self, tool: str) -> bool:
        return False

    overrules = guards


class _CountedServer(MCPStdioTool):
    """Counts its connections, since the framework makes a new one before it resends a call."""

    connections = 0

    def get_mcp_client(self) -> Any:
        self.connections += 1
        return super().get_mcp_client()


async def run(*, with_mcp: bool) -> str:
    """What went wrong, or "" if all behaved. MCP is optional, so it is tried only if it is used."""
    private_api.bind_arguments_by_value()
    lock_tools()
    try:
        async with asyncio.timeout(TIMEOUT.total_seconds()):
            return await _try_decisions() or (await _try_lost_reply() if with_mcp else "")
    except Exception as error:
        return tool_results.explain(error)


def _runner(tool: FunctionTool | MCPStdioTool) -> AgentRunner:
    agent = Agent(_Script(), tools=[tool])
    install_guard(agent)
    return AgentRunner(agent, TIMEOUT, history_limit=200_000)


async def _try_lost_reply() -> str:
    """Approve a call whose MCP session ends before the reply."""
    arguments = ["-I", selftest_server.__file__]
    journal = _Journal()
    server = _CountedServer("bank", sys.executable, args=arguments, approval_mode="always_require")
    async with server:
        runner = _runner(server)
        paused = await runner.begin("check", None, Instruction("pay"), journal)
        answers = [Answer(ask, ask is paused.asks[0]) for ask in paused.asks]
        await runner.resume("check", paused.state, answers, journal)
    if server.connections != 1 or journal.results:
        return "An approved MCP call was sent again after its session had ended."
    return "" if journal.lost else "An MCP call that got no reply was not recorded as unknown."


async def _try_decisions() -> str:
    """Make an approval, an edit and a denial, retry the turn that follows, and call directly."""
    paid: list[int] = []

    async def pay(amount: int, currency: str = "USD") -> str:
        paid.append(amount)
        return f"paid {amount}"

    def tool() -> FunctionTool:
        return FunctionTool(name="pay", func=pay, approval_mode="always_require")

    journal = _Journal()
    paused = await _runner(tool()).begin("check", None, Instruction("pay"), journal)
    expected = [{"amount": n, "currency": "USD"} for n in (1, 2, 3)]
    if paid or [ask.arguments for ask in paused.asks] != expected:
        return "The agent did not pause with the calls that the model made."
    first, second, third = paused.asks
    edited = second.evolve(arguments={"amount": 20, "currency": "USD"})
    answers = [Answer(first, True), Answer(edited, True, edited=True), Answer(third, False, "why")]
    for _ in range(2):
        turn = await _runner(tool()).resume("check", paused.state, answers, journal)
        if sorted(paid) != [1, 20]:
            return f"The approved payments were 1 and 20, but those made were {paid}."
        if not all(part in turn.text for part in ("paid 1", "paid 20", "why")):
            return "The model was not given the results and the reason for the denial."
    with suppress(ToolException):
        await tool()(amount=4)
    return "A gated tool ran for a direct call." if 4 in paid else ""
