"""`resume`: its words, and its form."""

from collections.abc import Mapping

from bot.queries.lists import MOST_CHOICES, UserQueries
from bot.text.pauses import read_tools, without_everything
from handlers.slack.context import SlackContext
from handlers.slack.message_text import as_typed
from handlers.views.command_forms import Draft, Input
from store.records.actions import PauseAction

_EVERYTHING = "every pause"


async def understand(context: SlackContext, user: str, words: str) -> PauseAction | Draft:
    words, viewer = as_typed(words[:1000]), UserQueries(context.services, user, cached_only=False)
    words = words if without_everything(words.rstrip(".!")) else ""
    if words.lower() not in ("", "limits") and (pauses := await viewer.pauses()):
        named = dict.fromkeys(tool for one in pauses for tool in one.tools)
        tools, rest = read_tools(words, lambda *_: True)
        if (rest or not named.keys() >= set(tools)) and await viewer.is_admin():
            listed = [tool for tool in named if len(tool) <= 150][: MOST_CHOICES - 1]
            options = {_EVERYTHING: "Everything"} | {tool: tool for tool in listed}
            which = Input("which", "What to resume", "option", options=options)
            doubt = "Nothing is paused by that name."
            return Draft("resume", "Resume", "Resume", [which], doubt, words)
    return PauseAction(verb="resume", by=user, reason=words)


async def take(_: SlackContext, user: str, values: Mapping[str, str]) -> PauseAction:
    which = values["which"]
    return PauseAction(verb="resume", by=user, reason="" if which == _EVERYTHING else which)
