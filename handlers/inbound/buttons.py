"""Presses and modal submissions.

A button's value is `SUBJECT:SEEN`, and its block's ID is `SURFACE:DETAIL:SUBJECT`.
"""

from dataclasses import dataclass
from typing import get_args

import structlog
from pydantic import ValidationError

from bot.approvals.commit import not_found
from bot.rules.step import too_late
from bot.rules.votes import card_version
from bot.runner import InvalidArgumentsError
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import forms, modals
from handlers.views.blocks import Block
from store.records.base import Place
from store.records.entries import Action, ShowScreen
from store.records.notes import note
from store.records.requests import Batch, PostedCard, Request, Status
from store.text import storable

log = structlog.get_logger()
_VERBS = (
    "approve", "deny", "grant", "cancel", "mark_done", "mark_failed", "revoke",
    "approve_all", "deny_all", "cancel_all",
)  # fmt: skip
_SCREENS = get_args(ShowScreen.model_fields["what"].annotation)
_CHANGED = note("This request has changed since that was drawn. Read its card again first.")


@dataclass(frozen=True)
class Press:
    name: str
    surface: str
    action: Action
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
        action = Action(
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
        await context.services.act(action.evolve(verb=press.name), whisper=True)
    elif press.name.startswith("open_"):
        view = await _modal(context, press.name, action.evolve(nonce=None))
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


async def _modal(context: SlackContext, name: str, action: Action) -> Block:
    if name == "open_deny":
        return modals.deny(action)
    ids: tuple[str, ...] = (action.subject,)
    if name == "open_batch_details":
        ids = batch.requests if (batch := await context.store.get(Batch, action.subject)) else ()
    requests = await context.store.get_many(Request, ids)
    if len(ids) > 1 and action.pressed and action.pressed.reader:
        requests = [request for request in requests if request.concerns(action.by)]
    if not requests:
        return modals.notice(not_found(action.subject).why, context.renderer)
    if name.endswith("_details"):
        return modals.details(requests, action.subject, int(action.seen or 0), name)
    request = requests[0]
    if request.status is not Status.PENDING:
        return modals.notice(too_late(request).why, context.renderer)
    if action.seen != card_version(request):
        return modals.notice(_CHANGED, context.renderer)
    if name != "open_consent":
        verb = "edit" if name == "open_edit" else "answer"
        return modals.form(request, action.evolve(verb=verb), context.renderer)
    if action.by != request.requester:
        return modals.notice(note("This link is only for the person who asked."), context.renderer)
    return modals.consent(request, context.renderer)


async def on_submission(context: SlackContext, body: Payload) -> Payload:
    """Returns the ack's body, which may keep the modal open with errors beside its inputs."""
    state = body["view"]["state"]["values"]
    try:
        action = Action.model_validate_json(body["view"]["private_metadata"])
    except ValidationError as error:
        raise ValueError("the modal carries no action") from error
    if action.verb not in ("deny", "edit", "answer"):
        raise ValueError("no modal carries that action")
    action = action.evolve(by=body["user"]["id"], nonce=body.get("trigger_id"))
    if action.verb == "deny":
        action = action.evolve(reason=storable(state["reason"]["value"].get("value") or "").strip())
    elif request := await context.store.get(Request, action.subject):
        if action.seen != card_version(request):
            return {"response_action": "update", "view": modals.notice(_CHANGED, context.renderer)}
        values, problems = forms.read(request, state)
        if not problems and action.verb == "edit":
            problems = _refused_by_tool(context, request, request.ask.arguments | values)
        if problems:
            return {"response_action": "errors", "errors": problems}
        action = action.evolve(arguments=values)
    await context.services.act(action, whisper=True)
    return {}


def _refused_by_tool(context: SlackContext, request: Request, arguments: Payload) -> dict[str, str]:
    blocks = {field.name: field.block_id for field in forms.fields(request)}
    try:
        context.services.runner.validate(request.ask.tool, arguments)
    except InvalidArgumentsError as error:
        first = next(iter(blocks.values()), None)
        found = {blocks.get(name, first): text for name, text in error.problems.items()}
        return {block: text[:300] for block, text in found.items() if block}
    return {}
