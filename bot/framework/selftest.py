"""A scripted pause and resume, to learn whether the installed framework keeps our promises."""

from collections.abc import Sequence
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
    Message,
)
from pydantic import JsonValue

from bot.framework.adapt import history, private_api, tool_results
from bot.framework.guard.install import install_guard
from bot.framework.runners.agent import AgentRunner
from bot.runner import Answer, Replay, Skip, Start
from store.records.asks import Arguments


class _Script(FunctionInvocationLayer[Any], ChatMiddlewareLayer[Any], BaseChatClient[Any]):
    """Asks for three payments, and then repeats their results."""

    def _inner_get_response(self, *, messages: Sequence[Message], **_: Any) -> Any:
        async def respond() -> ChatResponse[Any]:
            results = [
                str(content.result)
                for content in history.contents_of(messages)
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

    async def start(self, key: str, arguments: Arguments) -> Start | Replay | Skip:
        return Replay(self.results[key]) if key in self.results else Start({})

    async def finish(self, key: str, *, result: JsonValue, summary: str, failed: bool) -> None:
        self.results[key] = result

    async def lose(self, key: str, cause: str) -> None:
        raise RuntimeError(cause)

    async def not_run(self, key: str, cause: str) -> None:
        raise RuntimeError(cause)

    async def release(self, key: str) -> None:
        raise RuntimeError("The framework asked again about an approved call.")

    def guards(self, tool: str) -> bool:
        return False

    overrules = guards


async def run() -> str:
    """What went wrong, or "" if an approval, an edit, a denial and a retry all behaved."""
    try:
        return await _try()
    except Exception as error:
        return tool_results.explain(error)


async def _try() -> str:
    paid: list[int] = []

    async def pay(amount: int, currency: str = "USD") -> str:
        paid.append(amount)
        return f"paid {amount}"

    def runner() -> AgentRunner:
        tool = FunctionTool(name="pay", func=pay, approval_mode="always_require")
        agent = Agent(_Script(), tools=[tool])
        install_guard(agent)
        return AgentRunner(agent, timedelta(minutes=1), history_limit=200_000)

    private_api.bind_arguments_by_value()
    journal = _Journal()
    paused = await runner().begin("check", None, "pay", journal)
    expected = [{"amount": n, "currency": "USD"} for n in (1, 2, 3)]
    if paid or [ask.arguments for ask in paused.asks] != expected:
        return "The agent did not pause with the calls that the model made."
    first, second, third = paused.asks
    edited = second.evolve(arguments={"amount": 20, "currency": "USD"})
    answers = [Answer(first, True), Answer(edited, True, edited=True), Answer(third, False, "why")]
    for _ in range(2):
        turn = await runner().resume("check", paused.state, answers, journal)
        if sorted(paid) != [1, 20]:
            return f"The approved payments were 1 and 20, but those made were {paid}."
        if not all(part in turn.text for part in ("paid 1", "paid 20", "why")):
            return "The model was not given the results and the reason for the denial."
    return ""
