"""Opening modals, and taking what is typed into them."""

import asyncio
from contextlib import suppress
from typing import cast

from bot.requests import decisions, moved_rows
from bot.requests.actions import submit
from bot.requests.form_checks import LOOK_UP_TIME, refusal_for
from bot.requests.steps import not_found, redraw_pressed
from bot.requests.verbs import VERBS
from bot.rules.remarks import Unread
from bot.rules.roster import LookupFailedError
from bot.rules.step import too_late
from bot.rules.votes import card_version
from bot.runner import InvalidArgumentsError
from handlers.inbound import payloads, reading
from handlers.inbound.payloads import MalformedError, Submission
from handlers.inbound.presses import Press
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import cards, forms, modals
from handlers.views.blocks import Block, bold, rich
from store.change import Change
from store.records.actions import CardAction, RequestAction
from store.records.batches import Batch
from store.records.notes import note
from store.records.requests import Request, Status
from store.snapshot import Snapshot
from store.text import storable

_TOO_SOON = note("That press came before you could read, so it did not count. Go back and read.")
_OVERTAKEN = "Not approved yet: more was written meanwhile. Read it, and press again."
_CHANGED = note("This request has changed since that was drawn. Read its card again first.")


async def modal_for(context: SlackContext, press: Press) -> Block:
    """Draw the form, or the sign-in link, that an `open_…` button opens."""
    what = press.name.removeprefix("open_")
    if not (request := await context.store.get(Request, press.subject)):
        return modals.notice(not_found(press.subject).why, context.renderer)
    has_form = what in VERBS and VERBS[what].form
    # Signing in ends with Continue, which approves.
    action = cast(RequestAction, press.action(what if has_form else "approve"))
    if request.status is not Status.PENDING:
        redraw_pressed(change := Change(), action, Request.table)
        await context.store.commit(change)
        return modals.notice(too_late(request).why, context.renderer)
    if has_form:
        return await _form(context, request, action)
    if press.by != request.requester:
        return modals.notice(note("This link is only for the person who asked."), context.renderer)
    return modals.consent(request, context.renderer)


async def details_for(context: SlackContext, press: Press) -> Block:
    """Draw the whole of what a card or a summary shows to the person who pressed it."""
    ids: tuple[str, ...] = (press.subject,)
    if press.name != "open_details":
        ids = batch.requests if (batch := await context.store.get(Batch, press.subject)) else ()
    requests, name = await context.store.get_many(Request, ids), press.name
    if name == "open_own_details" or (name == "open_batch_details" and press.detail):
        # The modal's own buttons no longer tell that it came from a DM, so their name does.
        requests, name = [one for one in requests if one.concerns(press.by)], "open_own_details"
    if not requests:
        return modals.notice(not_found(press.subject).why, context.renderer)
    renderer = await reading.with_names(context, cards.mentioned_by(requests[0]))
    page = await reading.page_of(context, requests, press.page)
    return modals.details(page, name, press.subject, press.by, renderer)


async def _form(context: SlackContext, request: Request, action: RequestAction) -> Block:
    """Draw a form, or else say why this person need not fill it in."""
    with suppress(TimeoutError, LookupFailedError):
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds()):
            if refusal := await refusal_for(context.services, request, action):
                return modals.notice(refusal.why, context.renderer)
    if action.verb == "edit":
        return await _page(context, action, 0)
    draw = modals.deny if action.verb == "deny" else modals.answer
    return draw(request, action, context.renderer)


async def turn_page(context: SlackContext, press: Press) -> Block:
    return await _page(context, _carried(press.sent.view.private_metadata), press.page)


async def _page(context: SlackContext, yes: CardAction, number: int) -> Block:
    """Draw a page of the dialog that carries this yes, or its first if there is more to read."""
    found = await decisions.load(context.store, yes)
    if not (requests := reading.waiting_for(yes, found)):
        return modals.notice(_CHANGED, context.renderer)
    view = await reading.dialog(context, yes, found)
    return view or await reading.draw(context, requests, Unread(yes), number)


def _carried(metadata: str) -> CardAction:
    verb = VERBS.get(payloads.read(CardAction, metadata).verb)
    if not (verb and (verb.form or verb.yes) and issubclass(verb.kind, CardAction)):
        raise MalformedError("no modal carries that action")
    return payloads.read(verb.kind, metadata)


async def take_submission(context: SlackContext, body: Payload) -> Payload:
    """Return the ack's body, which may keep the modal open with errors beside its inputs."""
    submission = payloads.read(Submission, body)
    state = submission.view.state.values
    action = _carried(submission.view.private_metadata).evolve(by=submission.user.id)
    verb, found = VERBS[action.verb], await decisions.load(context.store, action)
    if verb.yes and (answer := await _too_early(context, action, found)):
        return answer
    if action.verb == "deny":
        typed = state.get("reason", {}).get("value", {}).get("value")
        action = action.evolve(reason=storable(typed or "").strip())
    elif verb.form and (request := found.get(Request, action.subject)):
        if action.seen != card_version(request):
            return {"response_action": "update", "view": modals.notice(_CHANGED, context.renderer)}
        values, problems = forms.read(request, state)
        if not problems and action.verb == "edit":
            problems = _refused_by_tool(context, request, request.ask.arguments | values)
        if problems:
            return {"response_action": "errors", "errors": problems}
        action = action.evolve(arguments=values)
    action = action.evolve(nonce=submission.trigger_id)
    await submit(context.services, action, whisper=True, loaded=found)
    return {}


async def _too_early(context: SlackContext, yes: CardAction, found: Snapshot) -> Payload | None:
    """Answer a yes that came before its author could read, or that a message has overtaken."""
    if await moved_rows.has_just_moved(context.store, yes.by, moved_rows.DIALOG):
        return {"response_action": "push", "view": modals.notice(_TOO_SOON, context.renderer)}
    if not (view := await reading.dialog(context, yes, found)):
        return None
    await moved_rows.note(context.store, yes.by, moved_rows.DIALOG)
    view["blocks"].insert(0, rich(context.renderer.line(bold(_OVERTAKEN))))
    return {"response_action": "update", "view": view}


def _refused_by_tool(context: SlackContext, request: Request, arguments: Payload) -> dict[str, str]:
    blocks = {field.name: field.block_id for field in forms.fields(request)}
    try:
        context.services.runner.validate(request.ask.tool, arguments)
    except InvalidArgumentsError as error:
        first = next(iter(blocks.values()), None)
        found = {blocks.get(name, first): text for name, text in error.problems.items()}
        return {block: text[:300] for block, text in found.items() if block}
    return {}
