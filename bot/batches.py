"""Opening the requests of one turn."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.desk import Desk
from bot.limits import BATCH_SIZE
from bot.people import Inquiry
from bot.recording import new_id
from bot.rules import grants, opening
from bot.rules.opening import Origin, Ruling
from bot.rules.step import Step
from store.change import Change
from store.entries import PostSummary
from store.office import Grant
from store.requests import Batch, Request
from store.threads import Thread

BUNDLE_ABOVE = 5


async def open_batch(
    desk: Desk, change: Change, thread: Thread, rulings: Sequence[Ruling], now: datetime
) -> list[Request]:
    """Add to the change a request for each ruling, and return them."""
    ids = [new_id() for _ in rulings]
    objections = [_objection(ruling, thread, position) for position, ruling in enumerate(rulings)]
    planned = list(zip(ids, rulings, objections, strict=True))
    # A summary shows arguments in the thread, so requests with a channel of their own stay out.
    bundled = [id for id, ruling, objection in planned if not (objection or ruling.terms.channel)]
    bundle = bundled[0] if len(bundled) > BUNDLE_ABOVE else None
    if bundle:
        change.save(Batch(id=bundle, requests=tuple(bundled)))
    origin = Origin(thread.place, thread.requester, thread.id, thread.words, thread.caller)
    inquiry, requests = desk.inquiry(), []
    for position, (id, ruling, objection) in enumerate(planned):
        # A microsecond apart, so that lists keep the model's order.
        opened = now + timedelta(microseconds=position)
        step = opening.draft(
            id, ruling, replace(origin, bundle=bundle if id in bundled else None), opened
        )
        step = (
            opening.turn_back(step, objection)
            if objection
            else await begin(desk, change, step, inquiry)
        )
        desk.record(change, step)
        requests.append(step.request)
    if bundle:
        change.push(PostSummary(to=thread.place, batch=bundle))
    return requests


def _objection(ruling: Ruling, thread: Thread, position: int) -> str:
    if ruling.ask.invalid:
        return ruling.ask.invalid
    if opening.digest(ruling.ask) in thread.refused:
        return "The same call was just refused. Do not repeat it until a person asks again."
    if position >= BATCH_SIZE:
        return f"One turn may ask for at most {BATCH_SIZE} calls. Ask for this one later."
    return ""


async def begin(desk: Desk, change: Change, step: Step, inquiry: Inquiry) -> Step:
    """Open a drafted request, under a grant of its thread if one covers it."""
    request, grant = step.request, None
    if request.terms.grant and request.thread:
        given = [grant async for grant in desk.store.scan(Grant, f"grants:{request.thread}")]
        grant = await inquiry.apply(
            lambda roster: next((one for one in given if grants.covers(one, step, roster)), None)
        )
    if grant:
        change.expect(grant)
    return await inquiry.apply(lambda roster: opening.begin(step, roster, grant))
