"""Button presses.

A button's value is `SUBJECT:SEEN`, and its block's ID is `SURFACE:DETAIL:SUBJECT`.
"""

from dataclasses import dataclass
from typing import get_args

from bot.approvals.actions import submit
from handlers.inbound.modals import modal_for
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from store.records.actions import RequestAction, action_of
from store.records.base import Place
from store.records.requests import PostedCard, Request, Status
from store.records.screens import ShowScreen

_VERBS = (
    "approve", "deny", "grant", "cancel", "mark_done", "mark_failed", "revoke",
    "approve_all", "deny_all", "cancel_all",
)  # fmt: skip
_SCREENS = get_args(ShowScreen.model_fields["what"].annotation)


@dataclass(frozen=True)
class Press:
    name: str
    surface: str
    action: RequestAction
    """What it does, once it is given its verb."""

    @classmethod
    def parse(cls, body: Payload) -> "Press":
        button, container, by = body["actions"][0], body["container"], body["user"]["id"]
        surface, detail, subject = button["block_id"].split(":")
        named, seen = button["value"].split(":")
        if named != subject:
            raise ValueError("the button's value names another request than its block does")
        place = copy = refresh = None
        if channel := container.get("channel_id"):
            thread_ts = container.get("thread_ts") or (body.get("message") or {}).get("thread_ts")
            place = Place(channel=channel, thread_ts=thread_ts)
            if surface in ("card", "batch") and not container.get("is_ephemeral"):
                reader = by if detail else None
                copy = PostedCard(
                    channel=channel, ts=container["message_ts"], reader=reader, why=detail
                )
        if surface in _SCREENS:
            url = body.get("response_url", "")
            refresh = ShowScreen(user=by, what=surface, subject=subject, url=url, replace=True)
        action = RequestAction(
            verb="deny",
            by=by,
            subject=subject,
            seen=seen,
            place=place,
            pressed=copy,
            refresh=refresh,
            nonce=body["trigger_id"],
        )
        return cls(button["action_id"], surface, action)


async def on_press(press: Press, context: SlackContext, body: Payload) -> None:
    action = press.action
    if press.name in _VERBS:
        fields = {name: value for name, value in action if name != "verb"}
        await submit(context.services, action_of(press.name, **fields), whisper=True)
    elif press.name.startswith("open_"):
        view = await modal_for(context, press.name, action.evolve(nonce=None))
        if press.surface == "modal":
            await context.slack.call_now("views.update", view_id=body["view"]["id"], view=view)
        else:
            await context.slack.call_now("views.open", trigger_id=body["trigger_id"], view=view)
    elif action.refresh:
        await context.services.queue(
            action.refresh.evolve(start=int(action.seen) if action.seen else None)
        )
    else:
        first = await context.store.get(Request, action.subject)
        start = first.listed.get(Status.PENDING) if first else None
        await context.services.queue(
            ShowScreen(user=action.by, what="list", start=start, url=body["response_url"])
        )
