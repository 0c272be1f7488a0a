"""Commands that act at once on words that are certain, and else open a form."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from pydantic import BaseModel

from bot.directory import NotCachedError
from bot.requests.actions import submit
from handlers.inbound import away, pausing, payloads, request_commands
from handlers.inbound.presses import Press
from handlers.slack import screens
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import command_forms as views
from handlers.views import modals
from handlers.views.command_forms import Draft
from store.records.actions import Action
from store.records.base import Place
from store.records.notes import Note, note
from store.records.screens import ShowScreen

Meant = Action | ShowScreen | Draft | Note
"""What to do, to show or to ask, or why there is nothing to do."""
Taken = Action | ShowScreen | Draft | dict[str, str]


@dataclass(frozen=True)
class Form:
    understand: Callable[[SlackContext, str, str], Awaitable[Meant]]
    """Given who typed and the words after the verb. It has about a second and a half."""
    take: Callable[[SlackContext, str, Mapping[str, str]], Awaitable[Taken]]
    """Given who sent the form and its values. A dict has a problem for some of its inputs."""


FORMS = {
    "away": Form(away.understand_away, away.take_away),
    "back": Form(away.understand_back, away.take_back),
    "pause": Form(pausing.understand_narrow, pausing.take_narrow),
    "resume": Form(pausing.understand_resume, pausing.take_resume),
    **{
        name: Form(partial(request_commands.understand, name), partial(request_commands.take, name))
        for name in request_commands.COMMANDS
    },
}


class _Origin(BaseModel):
    """What an open form carries: its name, and where to answer."""

    form: str = ""
    known: dict[str, str] = {}
    place: Place | None = None
    url: str = ""
    refresh: ShowScreen | None = None

    def of(self, action: Action, nonce: str | None) -> Action:
        return action.evolve(place=self.place, url=self.url, refresh=self.refresh, nonce=nonce)


async def answer(context: SlackContext, typed: payloads.Command, meant: Meant) -> Payload:
    """Do what a command means, and return the ack's body."""
    origin = _Origin(place=Place(channel=typed.channel_id), url=typed.response_url)
    if isinstance(meant, Draft) and meant.certain:
        meant = meant.certain
    if isinstance(meant, Note):
        return context.renderer.message(meant)
    if isinstance(meant, Action):
        said = await submit(context.services, origin.of(meant, typed.trigger_id), whisper=False)
        return context.renderer.message(said or note("That is done."))
    if isinstance(meant, Draft):
        view = _draw(context, meant, origin)
        await context.slack.call_now("views.open", trigger_id=typed.trigger_id, view=view)
        return {}
    meant = meant.evolve(url=origin.url)
    if meant.what != "stats":  # An ack has three seconds, and never learns of a refused chart.
        with suppress(NotCachedError):
            return await screens.draw(context, meant, cached_only=True)
    await context.services.queue(meant)
    return {}


async def modal_for(context: SlackContext, press: Press) -> Payload:
    """Draw the form that a `form_…` button opens."""
    # The bot need not be in the channel in which it answered a command.
    url = press.sent.response_url if press.sent.container.is_ephemeral else ""
    origin = _Origin(place=press.place, url=url, refresh=press.screen)
    words = f"{unquote(press.subject)} {press.seen}".strip()
    meant = await _form(press.name.removeprefix(views.OPEN)).understand(context, press.by, words)
    if isinstance(meant, Note):
        return modals.notice(meant, context.renderer)
    if isinstance(meant, Draft):
        return _draw(context, meant, origin)
    raise payloads.MalformedError("a button only opens a form")


async def take_submission(context: SlackContext, body: Payload) -> Payload:
    """Return the ack's body, which may keep the form open, or bring its next step."""
    sent = payloads.read(payloads.Submission, body)
    origin = payloads.read(_Origin, sent.view.private_metadata)
    values = views.read(sent.view.state.values) | origin.known
    meant = await _form(origin.form).take(context, sent.user.id, values)
    if isinstance(meant, dict):
        return {"response_action": "errors", "errors": meant}
    if isinstance(meant, Draft):
        return {"response_action": "update", "view": _draw(context, meant, origin)}
    if isinstance(meant, ShowScreen):
        await context.services.queue(meant.evolve(url=origin.url))
    else:
        await submit(context.services, origin.of(meant, sent.trigger_id), whisper=True)
    return {}


def _draw(context: SlackContext, draft: Draft, origin: _Origin) -> Payload:
    carried = origin.model_copy(update={"form": draft.form, "known": dict(draft.known)})
    return views.draw(draft, carried.model_dump_json(exclude_defaults=True), context.renderer)


def _form(name: str) -> Form:
    if name not in FORMS:
        raise payloads.MalformedError("no form has that name")
    return FORMS[name]
