"""The form that narrows a pause whose words left a doubt, so that it took all tools."""

from collections.abc import Mapping

from bot.queries.lists import UserQueries
from bot.requests import pause
from bot.text.pauses import notice
from handlers.slack.context import SlackContext
from handlers.views.command_forms import Draft, Input
from store.records.actions import PauseAction
from store.records.notes import Note, note

_HINT = "Names or patterns, with commas between. The end stays, and all other tools resume."


async def understand(context: SlackContext, user: str, _: str) -> Draft | Note:
    pauses = await UserQueries(context.services, user, cached_only=False).pauses()
    if not (own := [one for one in pauses if one.by == user and one.doubted]):
        return note(pause.NOTHING_TO_NARROW)
    named = ", ".join(own[-1].doubted)
    tools = Input("tools", "Pause only", "value", named, hint=_HINT)
    lead = [context.renderer.line(notice(own[-1]))]
    return Draft("pause", "Narrow the pause", "Narrow", [tools], lead=lead, known={"was": named})


async def take(
    context: SlackContext, user: str, values: Mapping[str, str]
) -> PauseAction | dict[str, str]:
    tools = " ".join(values["tools"][:1000].split())
    if not pause.tools_in(context.services, tools):
        return {"tools": pause.NO_SUCH_TOOL}
    return PauseAction(verb="narrow", by=user, subject=values["was"], reason=tools)
