"""Button presses: those that decide, those that open a modal, and those that turn a page."""

import asyncio
import re

from bot.conversation.intake import take_back
from bot.requests import decisions, moved_rows
from bot.requests.actions import submit
from bot.requests.steps import not_found
from bot.requests.verbs import VERBS
from handlers.inbound import command_forms, history_command, login_commands, reading
from handlers.inbound.modals import details_for, modal_for, turn_page
from handlers.inbound.presses import Press
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import history_page, lists, modals
from handlers.views.blocks import Block
from handlers.views.command_forms import OPEN
from store.records.actions import CardAction
from store.records.batches import Batch
from store.records.notes import note
from store.records.outbox import PostEphemeral
from store.records.requests import Request
from store.records.screens import MODALS, ShowScreen

_NOT_COUNTED = note(
    "That press did not count: a list had just moved this under your pointer. "
    "If you meant it, press again."
)
_POSITION = re.compile(r"(?P<score>-?[0-9]{1,20})(?:\.(?P<id>\w*))?")


async def on_press(context: SlackContext, body: Payload) -> None:
    press = Press.read(body)
    opens = press.name.startswith("open_")
    if press.name in VERBS and VERBS[press.name].button:
        await _decide(context, press)
    elif press.name.startswith(f"{history_page.ACTION}_"):
        await history_command.on_press(context, press)
    elif press.name.startswith(OPEN):
        await _show(context, press, await command_forms.modal_for(context, press))
    elif press.name in login_commands.VERBS:
        await login_commands.on_press(context, press)
    elif press.name == "take_back" and press.place:
        await take_back(context.services, press.place, press.by, press.subject)
    elif press.name == modals.READ_ON:
        await _show(context, press, await turn_page(context, press))
    elif opens and not await _is_by_outsider(context, press):
        await _open(context, press)
    elif press.screen and not opens:
        await context.services.queue(_turned(press.screen, press))
    elif opens or press.name == "details" or press.surface == "batch":
        await _open_screen(context, press)
    else:
        url = press.sent.response_url
        await context.services.queue(ShowScreen(user=press.by, what="list", url=url))


async def _decide(context: SlackContext, press: Press) -> None:
    """Submit the action, unless it may be a stray click, or its author has more to read first."""
    action = press.action(press.name)
    has_moved, found = await asyncio.gather(  # They share a round trip.
        moved_rows.has_just_moved(context.store, press.by, press.surface),
        decisions.load(context.store, action),
    )
    if has_moved:
        # A row says it in place, since a new message would move the list once more.
        return await context.services.queue(
            press.screen.evolve(ignored=press.subject)
            if press.screen and press.surface not in ("request", "details")
            else PostEphemeral(user=press.by, note=_NOT_COUNTED, place=press.place)
        )
    if isinstance(action, CardAction) and VERBS[action.verb].yes:
        action = action.evolve(cut=reading.is_cut(context, press, action, found))
        if view := await reading.dialog(context, action, found):
            async with moved_rows.redrawing(context.store, press.by, moved_rows.DIALOG, moves=True):
                return await _show(context, press, view)
    action = action.evolve(nonce=press.sent.trigger_id)
    await submit(context.services, action, whisper=True, loaded=found)
    return None


async def _open(context: SlackContext, press: Press) -> None:
    if not press.name.endswith("_details"):
        return await _show(context, press, await modal_for(context, press))
    async with moved_rows.redrawing(context.store, press.by, "details", moves=True):
        return await _show(context, press, await details_for(context, press))


async def _show(context: SlackContext, press: Press, view: Block) -> None:
    """Put a modal where the press was made."""
    if press.surface == "modal" or (press.surface, press.name) == ("details", "open_details"):
        view_id = press.sent.container.view_id
        await context.slack.call_now("views.update", view_id=view_id, view=view)
    else:
        method = "views.push" if press.surface in MODALS else "views.open"
        await context.slack.call_now(method, trigger_id=press.sent.trigger_id, view=view)


async def _is_by_outsider(context: SlackContext, press: Press) -> bool:
    """One can press a card that was drawn before its channel was shared."""
    if not press.place or press.sent.user.team_id == context.slack.identity.team:
        return False
    return await context.audience.is_outsider(press.by, press.place.channel)


def _turned(show: ShowScreen, press: Press) -> ShowScreen:
    """Go to the page that the button names, if it names one."""
    if press.subject != "page" or not (at := _POSITION.fullmatch(press.seen)):
        return show
    backwards = press.name.endswith("_previous")
    return show.evolve(start=int(at["score"]), start_id=at["id"] or "", backwards=backwards)


async def _open_screen(context: SlackContext, press: Press) -> None:
    """Open a modal at once, as its trigger lasts three seconds.

    The outbox fills it, since it takes look-ups to learn what this person may see.
    """
    is_bundle, id = press.surface == "batch", press.subject
    if not await context.store.get(Batch if is_bundle else Request, id):
        return await _show(context, press, modals.notice(not_found(id).why, context.renderer))
    view = modals.loading(lists.BUNDLE_TITLE if is_bundle else "Approvals")
    opened = await context.slack.call_now("views.open", trigger_id=press.sent.trigger_id, view=view)
    what = "bundle" if is_bundle else "details"
    return await context.services.queue(
        ShowScreen(user=press.by, what=what, subject=id, view=opened["view"]["id"])
    )
