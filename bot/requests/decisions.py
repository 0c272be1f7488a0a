"""Applying a person's action to one request, or to all that a summary shows."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import cast

from bot.directory import NotCachedError
from bot.requests import notices, totals, unread, vetoes
from bot.requests.evaluate import current_denial, evaluate_again
from bot.requests.judging import Judging, Verdict
from bot.requests.on_call import ask_again
from bot.requests.steps import add_with_older, not_found, redraw_pressed
from bot.requests.verbs import VERBS, Rule
from bot.rules import escalation, grants, on_call, opening, votes
from bot.rules.execution import canonical_json
from bot.rules.roster import Roster
from bot.rules.step import Context, Refusal, Step, refuse
from bot.runner import InvalidArgumentsError
from bot.text.causes import explain
from store.database import Store
from store.records.actions import Action, BatchAction, CardAction, RequestAction
from store.records.batches import Batch
from store.records.causes import Cause
from store.records.grants import Grant
from store.records.notes import note
from store.records.requests import Request, Status
from store.snapshot import Snapshot


async def load(store: Store, action: Action) -> Snapshot:
    """Load the requests that an action is about, what holds them, and what a yes must have read."""
    ids: tuple[str, ...] = (action.subject,)
    if isinstance(action, BatchAction):
        ids = batch.requests if (batch := await store.get(Batch, action.subject)) else ()
    found = await store.load_requests(*ids)
    if isinstance(action, CardAction) and (
        threads := unread.threads_hidden_from(action, shown_to(action, found))
    ):
        return replace(found, records=found.records | (await store.load(*threads)).records)
    return found


def shown_to(action: CardAction, found: Snapshot) -> list[Request]:
    """The requests that the pressed view showed. A summary in a DM has only its reader's."""
    is_own = isinstance(action, BatchAction) and action.pressed and action.pressed.reader
    return [one for one in found.all(Request) if not is_own or one.concerns(action.by)]


async def decide(judging: Judging, action: RequestAction) -> Verdict:
    if refusal := await judging.check_member(action.whom):
        return refusal
    id = action.subject
    found = await _load_fresh(judging, action)
    if not (request := found.get(Request, id)):
        return not_found(id)
    redraw_pressed(judging.change, action, Request.table)
    if not VERBS[action.verb].no and request.status is Status.PENDING:
        vetoes.check(found, judging.change, id)
    step = Step.of(request, found.now)
    rule = _rule(found, action, [request]) or await _rule_for_edit(judging, step, action)
    verdict = await _apply(judging, step, rule, action)
    for grant in [saved for saved in judging.change.saved if isinstance(saved, Grant)]:
        await _use_on_others(judging, grant, action.evolve(pressed=None))
    return verdict


def _rule(found: Snapshot, action: CardAction, requests: list[Request]) -> Rule | None:
    """The verb's own rule, unless this is a yes from a view that left something out."""
    if not unread.find(found, action, requests):
        return VERBS[action.verb].rule

    def refuse_it(step: Step, yes: RequestAction, context: Context) -> Refusal:
        other = votes.check_yes(step.request, yes, context)
        return other if isinstance(other, Refusal) else Refusal(unread.NOT_COUNTED, requests[0])

    return refuse_it


async def _use_on_others(judging: Judging, grant: Grant, action: RequestAction) -> None:
    """Approve the other waiting requests that a new grant covers."""
    done = {one.id for one in judging.change.saved}  # Its own request, and those it overtook.
    ids = [other.id for other in await judging.requests_in(grant.thread) if other.id not in done]
    found = await judging.services.store.load_requests(*ids)
    if await _renew_rota(judging, action, found):
        found = await judging.services.store.load_requests(*ids)
    vetoes.check(found, judging.change, *ids)
    for other in found.all(Request):
        await _apply(judging, Step.of(other, found.now), partial(grants.use, grant), action)


async def decide_all(judging: Judging, action: BatchAction) -> Verdict:
    found = await _load_fresh(judging, action)
    if not (ids := [request.id for request in found.all(Request)]):
        return not_found(action.subject)
    redraw_pressed(judging.change, action, Batch.table)
    if not VERBS[action.verb].no:
        vetoes.check(found, judging.change, *ids)
    verb = action.verb.removesuffix("_all")
    open_ones = (Status.PENDING, Status.APPROVED) if verb == "cancel" else (Status.PENDING,)
    waiting = [request for request in shown_to(action, found) if request.status in open_ones]
    if not waiting:
        return Refusal(note("None of those requests is waiting any more."))
    # Since a no was stored, only other noes and timers can have changed what waits.
    if verb != "cancel" and not action.tag and action.seen != votes.summary_version(waiting):
        return Refusal(note("Those requests have changed. Read them again first."))
    rule, refusals = cast(Rule, _rule(found, action, waiting)), []
    for request in waiting:
        one = RequestAction(
            verb=verb,
            by=action.by,
            subject=request.id,
            seen=votes.card_version(request),
            queued_at=action.queued_at,
        )
        verdict = await _apply(judging, Step.of(request, found.now), rule, one)
        if isinstance(verdict, Refusal):
            refusals.append(verdict)
    if len(refusals) == len(waiting):
        return refusals[0]
    for refusal in refusals:
        judging.audit_refusal(action, refusal)
    if verb == "cancel" and action.by in waiting[0].requesters:
        await notices.drop_held_messages(judging, waiting[0], action.by)
    text = "That counted for {counted} of {total} waiting requests."
    return note(text, counted=len(waiting) - len(refusals), total=len(waiting))


async def _load_fresh(judging: Judging, action: Action) -> Snapshot:
    store = judging.services.store
    found = judging.loaded or await load(store, action)
    return await load(store, action) if await _renew_rota(judging, action, found) else found


async def _renew_rota(judging: Judging, action: Action, found: Snapshot) -> bool:
    """Ask again those `call:` functions whose answers are too old, and say if there were any."""
    fresh_for = on_call.FRESH_FOR
    if action.verb == "escalate":  # It opens a rung, so no answer from before it will do.
        fresh_for = min(fresh_for, found.now - (action.queued_at or found.now))
    requests = found.all(Request) if VERBS[action.verb].rota else []
    stale = [one for one in requests if on_call.stale_calls(one, found.now, fresh_for)]
    if stale and judging.rosters.cached_only:
        raise NotCachedError
    await asyncio.gather(*(ask_again(judging.services, one, fresh_for) for one in stale))
    return bool(stale)


async def _apply(judging: Judging, loaded: Step, rule: Rule, action: RequestAction) -> Verdict:
    def judge(roster: Roster) -> tuple[Step, Step | Refusal]:
        # Time first: a press is judged by the deadline, not by whether its timer has fired.
        step = escalation.advance(loaded, roster)
        if denial and step.request.status is Status.PENDING:
            step = step.settle(
                Status.DENIED,
                "rule",
                reason=explain(Cause.POLICY_CHANGED, denial),
                cause=Cause.POLICY_CHANGED,
            )
        return step, rule(step, action, judging.context(roster))

    request = loaded.request
    denial = await current_denial(judging.services, request)
    timed, result = await judging.rosters.apply(judge)
    step = timed if isinstance(result, Refusal) else result
    is_approved = request.status is Status.PENDING and step.request.status is Status.APPROVED
    if is_approved and (charges := step.request.terms.charges):
        store, change = judging.services.store, judging.change
        is_edit = step.request.ruling.revision > request.ruling.revision  # So just ruled on.
        needs_room = not (is_edit or totals.is_override(step.request))
        if needs_room and not await totals.have_room(store, change, charges):
            step, result = await _pass_on(judging, timed)
        step = await totals.count(store, change, step)
    if step.request != request or step.events:
        await add_with_older(judging.services.store, judging.change, step)
    return result if isinstance(result, Refusal) else result.said


async def _pass_on(judging: Judging, waiting: Step) -> tuple[Step, Refusal]:
    """Hand a request to the next rule, since others have used its room while it waited."""
    if judging.rosters.cached_only:  # That rule may call the user's code.
        raise NotCachedError
    request = waiting.request
    ruled = await evaluate_again(judging.services, request, request.ask.arguments, judging.change)
    step = await judging.rosters.apply(partial(opening.pass_on, waiting, ruled))
    text = "That did not count: a limit had no room left for {it}, so it now falls under {rule}."
    return step, refuse(text, step.request, rule=step.request.terms.rule)


async def _rule_for_edit(judging: Judging, loaded: Step, action: RequestAction) -> Rule:
    """Validate the edited arguments and apply the policy to them, which no pure rule can."""
    services, request = judging.services, loaded.request

    def check(roster: Roster) -> Refusal | None:
        timed = escalation.advance(loaded, roster).request
        return votes.check_edit(timed, action, judging.context(roster))

    # First, because the user's validators and preview must not run for just anyone.
    if unfit := await judging.rosters.apply(check):
        return lambda *_: unfit
    try:
        merged = request.ask.arguments | (action.arguments or {})
        arguments = services.runner.validate(request.ask.tool, merged)
    except InvalidArgumentsError:
        refusal = refuse("The tool refuses those arguments, so {it} is unchanged.", request)
        return lambda *_: refusal
    if canonical_json(arguments) == canonical_json(request.ask.arguments):
        return votes.approve
    evaluation = await evaluate_again(services, request, arguments, judging.change)
    return partial(votes.edit, evaluation=evaluation)
