"""Opening modals, and taking what is typed into them."""

import asyncio
from contextlib import suppress

from bot.requests import moved_rows
from bot.requests.actions import submit
from bot.requests.form_checks import LOOK_UP_TIME, refusal_for
from bot.requests.steps import not_found, redraw_pressed
from bot.requests.unread import YESES
from bot.rules.remarks import Unread
from bot.rules.roster import LookupFailedError
from bot.rules.step import too_late
from bot.rules.votes import card_version
from bot.runner import InvalidArgumentsError
from handlers.inbound import payloads, reading
from handlers.inbound.payloads import MalformedError, Submission
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import forms, modals
from handlers.views.blocks import Block, bold, rich
from store.change import Change
from store.records.actions import BatchAction, CardAction, RequestAction
from store.records.notes import note
from store.records.requests import Batch, Request, Status
from store.text import storable

_FORM_VERBS = {"open_deny": "deny", "open_edit": "edit", "open_answer": "answer"}
_TOO_SOON = note("That press came before you could read, so it did not count. Go back and read.")
_OVERTAKEN = "Not approved yet: more was written meanwhile. Read it, and press again."
_CHANGED = note("This request has changed since that was drawn. Read its card again first.")


async def modal_for(context: SlackContext, name: str, action: RequestAction) -> Block:
    ids: tuple[str, ...] = (action.subject,)
    if name == "open_batch_details" and action.pressed and action.pressed.reader:
        name = "open_own_details"  # The modal's own buttons no longer tell that it came from a DM.
    if name in ("open_batch_details", "open_own_details"):
        ids = batch.requests if (batch := await context.store.get(Batch, action.subject)) else ()
    requests = await context.store.get_many(Request, ids)
    if name == "open_own_details":
        requests = [request for request in requests if request.concerns(action.by)]
    if not requests:
        return modals.notice(not_found(action.subject).why, context.renderer)
    if name.endswith("_details"):
        page = int(action.seen) if action.seen and action.seen.isdecimal() else 0
        return modals.details(requests, action.subject, page, name, context.renderer)
    request = requests[0]
    if request.status is not Status.PENDING:
        redraw_pressed(change := Change(), action, Request.table)
        await context.store.commit(change)
        return modals.notice(too_late(request).why, context.renderer)
    if name in _FORM_VERBS:
        return await _form(context, request, action.evolve(verb=_FORM_VERBS[name]))
    if action.by != request.requester:
        return modals.notice(note("This link is only for the person who asked."), context.renderer)
    return modals.consent(request, context.renderer)


async def _form(context: SlackContext, request: Request, action: RequestAction) -> Block:
    """Draw a form, or else say why this person need not fill it in."""
    with suppress(TimeoutError, LookupFailedError):
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds()):
            if refusal := await refusal_for(context.services, request, action):
                return modals.notice(refusal.why, context.renderer)
    if action.verb != "edit":
        draw = modals.deny if action.verb == "deny" else modals.answer
        return draw(request, action, context.renderer)
    view = await reading.dialog(context, action, [request])
    return view or await reading.draw(context, [request], Unread(action))


async def turn_page(context: SlackContext, carried: str, page: str) -> Block:
    """Draw another page of the dialog that carries this yes."""
    action = _carried(carried)
    if not (requests := await reading.waiting_for(context, action)):
        return modals.notice(_CHANGED, context.renderer)
    number = int(page) if page.isdecimal() else 0
    view = await reading.dialog(context, action, requests)
    return view or await reading.draw(context, requests, Unread(action), number)


def _carried(metadata: str) -> CardAction:
    verb = payloads.read(CardAction, metadata).verb
    if verb not in (*_FORM_VERBS.values(), *YESES):
        raise MalformedError("no modal carries that action")
    return payloads.read(BatchAction if verb == "approve_all" else RequestAction, metadata)


async def take_submission(context: SlackContext, body: Payload) -> Payload:
    """Return the ack's body, which may keep the modal open with errors beside its inputs."""
    submission = payloads.read(Submission, body)
    state = submission.view.state.values
    action = _carried(submission.view.private_metadata).evolve(by=submission.user.id)
    if action.verb in YESES:
        if await moved_rows.has_just_moved(context.store, action.by, moved_rows.DIALOG):
            return {"response_action": "push", "view": modals.notice(_TOO_SOON, context.renderer)}
        requests = await reading.waiting_for(context, action)
        if view := await reading.dialog(context, action, requests):  # More was written meanwhile.
            await moved_rows.note(context.store, action.by, moved_rows.DIALOG)
            view["blocks"].insert(0, rich(context.renderer.line(bold(_OVERTAKEN))))
            return {"response_action": "update", "view": view}
    if action.verb == "deny":
        typed = state.get("reason", {}).get("value", {}).get("value")
        action = action.evolve(reason=storable(typed or "").strip())
    elif action.verb in _FORM_VERBS.values() and (
        request := await context.store.get(Request, action.subject)
    ):
        if action.seen != card_version(request):
            return {"response_action": "update", "view": modals.notice(_CHANGED, context.renderer)}
        values, problems = forms.read(request, state)
        if not problems and action.verb == "edit":
            problems = _refused_by_tool(context, request, request.ask.arguments | values)
        if problems:
            return {"response_action": "errors", "errors": problems}
        action = action.evolve(arguments=values)
    await submit(context.services, action.evolve(nonce=submission.trigger_id), whisper=True)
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
