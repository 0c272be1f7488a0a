"""Commands that act at once on words that are certain, and else open a form."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from pydantic import BaseModel

from bot.requests.actions import submit
from handlers.inbound import away, payloads
from handlers.inbound.presses import Press
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import command_forms as views
from handlers.views.command_forms import Draft
from store.records.actions import Action
from store.records.base import Place
from store.records.screens import MODALS, ShowScreen


@dataclass(frozen=True)
class Form:
    understand: Callable[[SlackContext, str, str], Awaitable[Draft]]
    """Given who typed and the words after the verb. It has about a second and a half."""
    take: Callable[[SlackContext, str, Mapping[str, str]], Awaitable[Action | dict[str, str]]]
    """Given who sent the form and its values. A dict has a problem for some of its inputs."""


FORMS = {
    "away": Form(away.understand_away, away.take_away),
    "back": Form(away.understand_back, away.take_back),
}


class _Origin(BaseModel):
    """What an open form carries: its name, and where to answer."""

    form: str = ""
    place: Place | None = None
    url: str = ""
    refresh: ShowScreen | None = None

    def of(self, action: Action, nonce: str | None) -> Action:
        return action.evolve(place=self.place, url=self.url, refresh=self.refresh, nonce=nonce)


async def on_command(
    context: SlackContext, typed: payloads.Command, name: str, words: str
) -> Payload:
    """Return the ack's body."""
    origin = _Origin(place=Place(channel=typed.channel_id), url=typed.response_url)
    draft = await FORMS[name].understand(context, typed.user_id, words)
    if not draft.certain:
        await _open(context, draft, origin, "views.open", typed.trigger_id)
        return {}
    said = await submit(context.services, origin.of(draft.certain, typed.trigger_id), whisper=False)
    return context.renderer.message(said) if said else {}


async def on_press(context: SlackContext, press: Press) -> None:
    form = _form(press.name.removeprefix(views.OPEN))
    draft = await form.understand(context, press.by, unquote(press.subject))
    origin = _Origin(place=press.place, url=press.sent.response_url, refresh=press.screen)
    method = "views.push" if press.surface in MODALS else "views.open"
    await _open(context, draft, origin, method, press.sent.trigger_id)


async def _open(
    context: SlackContext, draft: Draft, origin: _Origin, method: str, trigger: str
) -> None:
    carried = origin.model_copy(update={"form": draft.form}).model_dump_json(exclude_defaults=True)
    view = views.draw(draft, carried, context.renderer)
    await context.slack.call_now(method, trigger_id=trigger, view=view)


async def take_submission(context: SlackContext, body: Payload) -> Payload:
    """Return the ack's body, which may keep the form open with problems beside its inputs."""
    sent = payloads.read(payloads.Submission, body)
    origin = payloads.read(_Origin, sent.view.private_metadata)
    meant = await _form(origin.form).take(context, sent.user.id, views.read(sent.view.state.values))
    if isinstance(meant, dict):
        return {"response_action": "errors", "errors": meant}
    await submit(context.services, origin.of(meant, sent.trigger_id), whisper=True)
    return {}


def _form(name: str) -> Form:
    if name not in FORMS:
        raise payloads.MalformedError("no form has that name")
    return FORMS[name]
