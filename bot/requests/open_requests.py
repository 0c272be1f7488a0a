"""Opening the requests of one turn."""

from collections.abc import Sequence
from datetime import datetime, timedelta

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
    ids = [new_id() for _ in evaluations]
    objections = [
        _objection(evaluation, thread, position) for position, evaluation in enumerate(evaluations)
    ]
    evaluations = await _under_limits(services, change, evaluations, objections)
    objections = await _with_surplus(services, change, evaluations, objections)
    planned = list(zip(ids, evaluations, objections, strict=True))
    # A summary shows arguments in the thread, so requests with a channel of their own stay out.
    bundled = [
        id
        for id, evaluation, objection in planned
        if not (objection or evaluation.terms.channel or _is_silent(evaluation))
    ]
    bundle = bundled[0] if len(bundled) > BUNDLE_ABOVE else None
    if bundle:
        change.push(PostSummary(to=thread.place, batch=bundle))
    origin = origin_of(services, thread)
    rosters, requests = services.rosters(), []
    for position, (id, evaluation, objection) in enumerate(planned):
        if not objection:  # A grant may have taken more room.
            evaluation = await within_limits(services, change, evaluation)
        if evaluation.terms.channel and id in bundled:
            bundled.remove(id)
        # A microsecond apart, so that lists keep the model's order.
        opened = now + timedelta(microseconds=position)
        step = opening.draft(
            id, evaluation, origin.evolve(bundle=bundle if id in bundled else None), opened
        )
        for line in lines if evaluation.terms.action == "ask" and not objection else ():
            if remarks.can_take(step.request, line.author):
                step = remarks.add(step, line, secrets)
        step = (
            opening.return_to_model(step, objection)
            if objection
            else await open_request(services, change, step, rosters)
        )
        await add_with_older(services.store, change, step)
        requests.append(step.request)
    if bundle:
        change.save(Batch(id=bundle, requests=tuple(bundled)))
    return requests


async def _under_limits(
    services: Services, change: Change, evaluations: Sequence[Evaluation], objections: list[str]
) -> list[Evaluation]:
    """Rule on each call with the room that rules give to those before it taken. Nothing is counted.

    What this change withdraws gives its room back first, for it may be the same call.
    """
    for entry, _ in change.pushed:
        if isinstance(entry, GiveBack):
            await totals.give_back(services.store, change, entry)
    trial, ruled = Change(saved=list(change.saved)), []
    for evaluation, objection in zip(evaluations, objections, strict=True):
        ruled.append(one := await within_limits(services, trial, evaluation))
        if one.terms.charges and one.terms.action == "allow" and not objection:
            await totals.add(services.store, trial, "", one.terms.charges)
    return ruled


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


def _is_silent(evaluation: Evaluation) -> bool:
    return evaluation.terms.quiet or evaluation.ask.auto_approved


async def _with_surplus(
    services: Services, change: Change, evaluations: Sequence[Evaluation], objections: list[str]
) -> list[str]:
    """Object also to the calls that a later one supersedes, or for which there is no room."""
    found = list(objections)
    left = [(position, one) for position, one in enumerate(evaluations) if not found[position]]
    for position, one in left:
        later = (other.terms for after, other in left if after > position)
        if any(newer.supersedes(terms, one.terms, one.ask.tool) for terms in later):
            found[position] = "A later call of this turn replaces it."
    counted = [at for at, one in left if not found[at] and one.terms.action != "allow"]
    room = await floods.room_for(services, change, evaluations[0].call.asker, len(counted))
    for position in counted[room:]:
        found[position] = "Too many of this requester's calls wait, or were just denied. Stop here."
    return found


def _objection(evaluation: Evaluation, thread: Thread, position: int) -> str:
    if evaluation.ask.invalid:
        return evaluation.ask.invalid
    if repeated_calls.is_refused(thread, evaluation.ask):
        return "The same call was just refused. Do not repeat it until a person asks again."
    if position >= BATCH_SIZE:
        return f"One turn may ask for at most {BATCH_SIZE} calls. Ask for this one later."
    return ""


async def open_request(
    services: Services, change: Change, step: Step, rosters: RosterLoader
) -> Step:
    """Open a drafted request, under a grant of its thread or session if one covers it."""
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
    opened = await rosters.apply(lambda roster: opening.begin(step, roster, *used[:1]))
    return await totals.count(services.store, change, opened)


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
