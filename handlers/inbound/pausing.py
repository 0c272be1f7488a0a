"""The form that narrows a pause, and `resume` with its form."""

from collections.abc import Mapping

from bot.queries.lists import MOST_CHOICES
from bot.requests import pause
from bot.text.pauses import notice, read_tools, without_everything
from handlers.slack.context import SlackContext
from handlers.slack.message_text import as_typed
from handlers.views.command_forms import Draft, Input
from store.records.actions import PauseAction
from store.records.notes import Note, note

_HINT = "Names or patterns, with commas between. The end stays, and all other tools resume."
_EVERYTHING = "every pause"


async def understand_narrow(context: SlackContext, user: str, _: str) -> Draft | Note:
    """Narrow a pause whose words left a doubt, so that it took all tools."""
    pauses = await context.viewer(user).pauses()
    if not (own := [one for one in pauses if one.by == user and one.doubted]):
        return note(pause.NOTHING_TO_NARROW)
    named = ", ".join(own[-1].doubted)
    tools = Input("tools", "Pause only", "value", named, hint=_HINT)
    lead = [context.renderer.line(notice(own[-1]))]
    return Draft("pause", "Narrow the pause", "Narrow", [tools], lead=lead, known={"was": named})


async def take_narrow(
    context: SlackContext, user: str, values: Mapping[str, str]
) -> PauseAction | dict[str, str]:
    tools = " ".join(values["tools"][:1000].split())
    if not pause.tools_in(context.services, tools):
        return {"tools": pause.NO_SUCH_TOOL}
    return PauseAction(verb="narrow", by=user, subject=values["was"], reason=tools)


async def understand_resume(context: SlackContext, user: str, words: str) -> PauseAction | Draft:
    words, viewer = as_typed(words[:1000]), context.viewer(user)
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


async def take_resume(_: SlackContext, user: str, values: Mapping[str, str]) -> PauseAction:
    which = values["which"]
    return PauseAction(verb="resume", by=user, reason="" if which == _EVERYTHING else which)
