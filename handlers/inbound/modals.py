"""Opening modals, and taking what is typed into them."""

from pydantic import ValidationError

from bot.approvals.actions import submit
from bot.approvals.commit import not_found
from bot.rules.step import too_late
from bot.rules.votes import card_version
from bot.runner import InvalidArgumentsError
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import forms, modals
from handlers.views.blocks import Block
from store.records.actions import RequestAction
from store.records.notes import note
from store.records.requests import Batch, Request, Status
from store.text import storable

_CHANGED = note("This request has changed since that was drawn. Read its card again first.")


async def modal_for(context: SlackContext, name: str, action: RequestAction) -> Block:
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


async def take_submission(context: SlackContext, body: Payload) -> Payload:
    """Returns the ack's body, which may keep the modal open with errors beside its inputs."""
    state = body["view"]["state"]["values"]
    try:
        action = RequestAction.model_validate_json(body["view"]["private_metadata"])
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
    await submit(context.services, action, whisper=True)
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
