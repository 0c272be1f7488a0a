"""The runner of a bot that serves only the API."""

from collections.abc import Mapping, Sequence

from bot.runner import Answer, InvalidArgumentsError, Journal, ToolInfo, Turn, TurnError
from store.asks import Arguments

NO_AGENT = "This bot has no agent. It only asks for the approvals that come through its API."
_NONE = "This replica has no agent."


class NoAgent:
    """It has no tools and runs no turn. The inbox keeps turns away from it."""

    framework = ""
    tools: Mapping[str, ToolInfo] = {}
    more_tools = False

    def validate(self, tool: str, arguments: Arguments) -> Arguments:
        raise InvalidArgumentsError({"arguments": _NONE})

    async def begin(self, thread: str, state: str | None, text: str, journal: Journal) -> Turn:
        raise TurnError(_NONE)

    async def resume(
        self, thread: str, state: str, answers: Sequence[Answer], journal: Journal
    ) -> Turn:
        raise TurnError(_NONE)

    close = resume
