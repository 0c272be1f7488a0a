"""Button presses.

A button's value is `SUBJECT:SEEN`, with `~COUNT` once there are remarks. Its block's ID is
`SURFACE:DETAIL:SUBJECT`. The detail is why a card was sent, which rows a list shows, or which part
of Home or which bundle a row is in.
"""

import re
from typing import get_args

from bot.conversation.take_back import take_back
from bot.requests import moved_rows
from bot.requests.actions import submit
from bot.requests.steps import not_found
from bot.requests.unread import YESES
from handlers.inbound import history_command, payloads, reading
from handlers.inbound.modals import modal_for, turn_page
from handlers.inbound.payloads import ButtonPress, MalformedError
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import lists, modals
from handlers.views.blocks import Block
from store.records.actions import Action, CardAction, RequestAction, action_of
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostEphemeral
from store.records.requests import Batch, PostedCard, Request
from store.records.screens import MODALS, Screen, ShowScreen

_VERBS = (
    "approve", "deny", "grant", "cancel", "mark_done", "mark_failed", "revoke",
    "approve_all", "deny_all", "cancel_all",
)  # fmt: skip
_NOT_COUNTED = note(
    "That press did not count: a list had just moved this under your pointer. "
    "If you meant it, press again."
)
_POSITION = re.compile(r"(?P<score>-?[0-9]{1,20})(?:\.(?P<id>\w*))?")


async def on_press(context: SlackContext, body: Payload) -> None:
    press = payloads.read(ButtonPress, body)
    name, action = press.actions[0].action_id, _action(press)
    surface = press.actions[0].block_id.partition(":")[0]
    if history_command.is_press(body):
        await history_command.on_press(context, body)
    elif name in _VERBS and await moved_rows.has_just_moved(context.store, action.by, surface):
        # A row says it in place, since a new message would move the list once more.
        await context.services.queue(
            action.refresh.evolve(ignored=action.subject)
            if action.refresh and surface != "request"
            else PostEphemeral(user=action.by, note=_NOT_COUNTED, place=action.place)
        )
    elif name in _VERBS:
        fields = {field: value for field, value in action if field != "verb"}
        await _decide(context, press, surface, action_of(name, **fields))
    elif name == "take_back" and action.place:
        await take_back(context.services, action.place, action.by, action.subject)
    elif name == modals.READ_ON:
        view = await turn_page(context, press.view.private_metadata, action.seen or "")
        await _show(context, press, surface, view)
    elif name.startswith("open_") and await _is_by_outsider(context, press):
        # The channel was shared after that was drawn. These screens check who may see them.
        what: Screen = "bundle" if surface == "batch" else "details"
        await _open_screen(context, press, what, action.subject)
    elif name.startswith("open_"):
        view = await modal_for(context, name, action.evolve(nonce=None))
        await _show(context, press, surface, view)
    elif action.refresh:
        await context.services.queue(_turned(action.refresh, name, action))
    elif surface == "batch":
        await _open_screen(context, press, "bundle", action.subject)
    elif name == "details":
        await _open_screen(context, press, "details", action.subject)
    else:
        await context.services.queue(
            ShowScreen(user=action.by, what="list", url=press.response_url)
        )


async def _decide(context: SlackContext, press: ButtonPress, surface: str, action: Action) -> None:
    """Submit the action, unless it is a yes whose author has more to read first."""
    if isinstance(action, CardAction) and action.verb in YESES:
        requests = await reading.waiting_for(context, action)
        action = action.evolve(cut=reading.is_cut(context, requests, surface))
        if view := await reading.dialog(context, action.evolve(nonce=None), requests):
            async with moved_rows.redrawing(
                context.store, action.by, moved_rows.DIALOG, moves=True
            ):
                return await _show(context, press, surface, view)
    await submit(context.services, action, whisper=True)
    return None


async def _show(context: SlackContext, press: ButtonPress, surface: str, view: Block) -> None:
    """Put a dialog where the press was made."""
    if surface == "modal":
        await context.slack.call_now("views.update", view_id=press.container.view_id, view=view)
    else:
        method = "views.push" if surface in MODALS else "views.open"
        await context.slack.call_now(method, trigger_id=press.trigger_id, view=view)


def place_of(press: ButtonPress) -> Place | None:
    """Where the person who pressed is looking; None in a modal or on Home."""
    container = press.container
    if not container.channel_id:
        return None
    thread_ts = container.thread_ts or (press.message.thread_ts if press.message else None)
    # A card that has replies names itself as its thread, but they are looking at the channel.
    is_top_level = thread_ts == container.message_ts
    return Place(channel=container.channel_id, thread_ts=None if is_top_level else thread_ts)


async def _is_by_outsider(context: SlackContext, press: ButtonPress) -> bool:
    user, channel = press.user, press.container.channel_id
    if not channel or user.team_id == context.slack.identity.team:
        return False
    return await context.audience.is_outsider(user.id, channel)


def _action(press: ButtonPress) -> RequestAction:
    """Say who pressed what, and where. The verb is a placeholder."""
    button, container, by = press.actions[0], press.container, press.user.id
    surface, detail, subject = button.block_id.split(":")
    named, seen = button.value.split(":")
    seen, _, remark_count = seen.partition("~")
    if named != subject:
        raise MalformedError("the button's value names another request than its block does")
    place, copy = place_of(press), None
    is_posted = container.message_ts and not container.is_ephemeral
    if place and is_posted and surface in ("card", "batch"):
        reader = by if detail else None
        copy = PostedCard(channel=place.channel, ts=container.message_ts, reader=reader, why=detail)
        copy = copy.evolve(thread_ts=place.thread_ts)
    return RequestAction(
        verb="deny",
        by=by,
        subject=subject,
        seen=seen,
        remark_count=int(remark_count or 0),
        place=place,
        pressed=copy,
        press_url=press.response_url if copy else "",
        refresh=_screen(press, surface, detail, subject) if surface in get_args(Screen) else None,
        nonce=press.trigger_id,
    )


def _screen(press: ButtonPress, surface: str, detail: str, subject: str) -> ShowScreen:
    """Say how to draw again, with every row in its place, the list that was pressed."""
    show = ShowScreen(user=press.user.id, what=surface, replace=True)
    if surface == "home":
        return show.evolve(section=detail)
    if surface in MODALS:
        return show.evolve(section=detail, subject=detail or subject, view=press.container.view_id)
    kept, paged = list(filter(None, detail.split(","))), detail.endswith(",")
    return show.evolve(subject=subject, url=press.response_url, kept=kept, paged=paged)


def _turned(show: ShowScreen, name: str, action: RequestAction) -> ShowScreen:
    """Go to the page that the button names, if it names one."""
    if action.subject != "page" or not (at := _POSITION.fullmatch(action.seen or "")):
        return show
    backwards = name.endswith("_previous")
    return show.evolve(start=int(at["score"]), start_id=at["id"] or "", backwards=backwards)


async def _open_screen(context: SlackContext, press: ButtonPress, what: Screen, id: str) -> None:
    """Open the modal at once, as its trigger lasts three seconds, and have the outbox fill it."""
    if not await context.store.get(Batch if what == "bundle" else Request, id):
        view = modals.notice(not_found(id).why, context.renderer)
        await context.slack.call_now("views.open", trigger_id=press.trigger_id, view=view)
        return
    view = modals.loading(lists.BUNDLE_TITLE if what == "bundle" else "Approvals")
    opened = await context.slack.call_now("views.open", trigger_id=press.trigger_id, view=view)
    await context.services.queue(
        ShowScreen(user=press.user.id, what=what, subject=id, view=opened["view"]["id"])
    )
