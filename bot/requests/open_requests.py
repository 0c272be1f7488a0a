"""Opening the requests of one turn."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from bot.directory import RosterLoader
from bot.limits import BATCH_SIZE
from bot.requests import floods, recovery, totals
from bot.requests.evaluate import within_limits
from bot.requests.steps import add_with_older, new_id
from bot.rules import grants, newer, opening, remarks, repeated_calls
from bot.rules.opening import Evaluation
from bot.rules.step import Step
from bot.services import Services
from store.change import Change
from store.records.activity import ThreadActivity
from store.records.batches import Batch
from store.records.causes import Cause
from store.records.grants import Grant, grants_of
from store.records.outbox import PostSummary
from store.records.request_indexes import previewed_in
from store.records.requests import Origin, Request
from store.records.threads import Thread, thread_id
from store.records.totals import GiveBack
from store.records.vetoes import PendingVeto
from store.snapshot import LOSS

BUNDLE_ABOVE = 5


async def open_batch(
    services: Services,
    change: Change,
    thread: Thread,
    evaluations: Sequence[Evaluation],
    now: datetime,
    secrets: Sequence[str],
) -> list[Request]:
    """Add to the change a request for each ruling, and return them."""
    if not evaluations:
        return []
    id = thread_id(thread.place)
    activity = await services.store.get(ThreadActivity, id) or ThreadActivity(id=id)
    change.expect(activity)  # Or a line could come too late for this, and too early for the card.
    lines = remarks.made_during_turn(thread, activity)
    for entry, _ in change.pushed:  # What this change withdraws may be the very same call.
        if isinstance(entry, GiveBack):
            await totals.give_back(services.store, change, entry)
    origin, rosters = origin_of(services, thread), services.rosters()
    drafts: list[tuple[Step, Grant | None]] = []
    for position, evaluation in enumerate(evaluations):
        # A microsecond apart, so that lists keep the model's order.
        opened = now + timedelta(microseconds=position)
        if objection := _objection(evaluations, position, thread):
            step = opening.draft(new_id(), evaluation, origin, opened)
            drafts.append((opening.return_to_model(step, objection), None))
            continue
        evaluation = await within_limits(services, change, evaluation)
        step = opening.draft(new_id(), evaluation, origin, opened)
        for line in lines if evaluation.terms.action == "ask" else ():
            if remarks.can_take(step.request, line.author):
                step = remarks.add(step, line, secrets)
        drafts.append(await _with_room_taken(services, change, step, rosters))
    drafts = await _without_flood(services, change, drafts)
    bundled = _bundle(change, thread, [step.request for step, _ in drafts])
    requests = []
    for step, grant in drafts:
        if step.request.id in bundled:
            step = step.set(origin=origin.evolve(bundle=bundled[0]))
        if step.request.is_open:
            step = await rosters.apply(partial(opening.begin, step, grant=grant))
        await add_with_older(services.store, change, step)
        requests.append(step.request)
    return requests


def _bundle(change: Change, thread: Thread, requests: Sequence[Request]) -> list[str]:
    """Give many requests one summary. It is in the thread, so those with a channel stay out."""
    shown = (one for one in requests if not (one.terms.quiet or one.ask.auto_approved))
    ids = [one.id for one in shown if one.is_open and not one.terms.channel]
    if len(ids) <= BUNDLE_ABOVE:
        return []
    change.push(PostSummary(to=thread.place, batch=ids[0]))
    change.save(Batch(id=ids[0], requests=ids))
    return ids


def origin_of(services: Services, thread: Thread) -> Origin:
    return Origin(
        place=thread.place,
        thread=thread.id,
        words=thread.words,
        asked_ts=thread.asked_ts,
        earlier=thread.earlier,
        heard_from=thread.heard_from,
        held_since=thread.held_since,
        sender=thread.sender,
        files=thread.files,
        agent=services.runner.name,
    )


async def _without_flood(
    services: Services, change: Change, drafts: Sequence[tuple[Step, Grant | None]]
) -> list[tuple[Step, Grant | None]]:
    """Give back to the model the calls for which their requester has no room."""
    kept = list(drafts)
    counted = [
        position
        for position, (step, grant) in enumerate(kept)
        if step.request.is_open and step.request.terms.action != "allow" and not grant
    ]
    room = await floods.room_for(services, change, kept[0][0].request.call.asker, len(counted))
    for position in counted[room:]:
        why = "Too many of this requester's calls wait, or were just denied. Stop here."
        kept[position] = opening.return_to_model(kept[position][0], why), None
    return kept


def _objection(evaluations: Sequence[Evaluation], position: int, thread: Thread) -> str:
    """Why a call goes straight back to the model, if it does."""
    call = evaluations[position]
    if call.ask.invalid:
        return call.ask.invalid
    if repeated_calls.is_refused(thread, call.ask):
        return "The same call was just refused. Do not repeat it until a person asks again."
    if position >= BATCH_SIZE:
        return f"One turn may ask for at most {BATCH_SIZE} calls. Ask for this one later."
    for later in evaluations[position + 1 : BATCH_SIZE]:
        if newer.supersedes(later.terms, call.terms, call.ask.tool) and not (
            later.ask.invalid or repeated_calls.is_refused(thread, later.ask)
        ):
            return "A later call of this turn replaces it."
    return ""


async def open_request(
    services: Services, change: Change, step: Step, rosters: RosterLoader
) -> Step:
    """Open a drafted request, under a grant of its thread or session if one covers it."""
    step, grant = await _with_room_taken(services, change, step, rosters)
    return await rosters.apply(partial(opening.begin, step, grant=grant))


async def _with_room_taken(
    services: Services, change: Change, step: Step, rosters: RosterLoader
) -> tuple[Step, Grant | None]:
    """Find its grant, and count it against its limits if that or its rule will approve it."""
    request, used = step.request, []
    if request.terms.grant and request.scope:
        if request.ruling.preview and await _had_its_facts_move(services, request, request.scope):
            step = step.set_ruling(needs_fresh_look=True)
        given = await _grants_in_force(services, request.scope)
        used = await rosters.apply(lambda roster: grants.covering(given, step, roster))
        if not used:
            step = step.set_ruling(beyond_grant=grants.why_not(given, step))
    for grant in used:
        change.save(grant)  # Unchanged, so that a revocation which missed this use starts again.
        change.expect(PendingVeto(id=grant.id))
    if request.terms.charges and (used or request.terms.action == "allow"):
        uses = await totals.add(services.store, change, request.id, request.terms.charges)
        step = step.set_run(counted=uses)
    return step, next(iter(used), None)


async def _grants_in_force(services: Services, scope: str) -> list[Grant]:
    """A scope's grants, but for those whose revocation waits to be judged, or may be lost."""
    given = [grant async for grant in services.store.scan(Grant, grants_of(scope))]
    found = await services.store.load(LOSS, *((PendingVeto, grant.id) for grant in given))
    sure = (grant for grant in given if recovery.is_sure_of(grant, found.loss))
    return [grant for grant in sure if not found.get(PendingVeto, grant.id)]


async def _had_its_facts_move(services: Services, request: Request, scope: str) -> bool:
    """Whether the same call was stopped by moved facts, and no person has approved it since."""
    async for earlier in services.store.scan(Request, previewed_in(scope)):
        if repeated_calls.digest(earlier.ask) == repeated_calls.digest(request.ask):
            unseen = earlier.ruling.needs_fresh_look and not earlier.is_approved_by_a_person
            return unseen or earlier.run.cause is Cause.FACTS_CHANGED
    return False
