"""Whose yes and no count, and what they add up to."""

import hashlib
from collections.abc import Iterable

from bot.rules import escalation, on_call, opening, repeated_calls
from bot.rules.opening import Evaluation
from bot.rules.roster import LookupFailedError, Roster
from bot.rules.step import Context, Refusal, Step, note_on, refuse, too_late
from store.records.actions import RequestAction
from store.records.requests import Edit, Request, Status, Vote


def card_version(request: Request) -> str:
    """What a button must have shown for its press to count."""
    return f"{request.routing.stage}.{request.ruling.revision}"


def summary_version(requests: Iterable[Request]) -> str:
    """The same, for a summary that shows these as waiting."""
    states = " ".join(f"{request.id}.{card_version(request)}" for request in requests)
    return hashlib.sha256(states.encode()).hexdigest()[:12]


def seat_of(request: Request, user: str, roster: Roster) -> str | None:
    """The approver whose vote this user casts: their own, an absent one's, or None."""
    out = escalation.ineligible(request)
    if request.status is not Status.PENDING or user in out:
        return None
    principals = (*escalation.current_principals(request), *request.current.silent)
    if user in principals or user in roster.members(principals):
        return user
    for seat, stand_in in escalation.seats(request, principals, roster).items():
        if stand_in == user:
            return seat
    if roster.incomplete(principals):
        raise LookupFailedError("Slack did not say who may answer; try again shortly.")
    return None


def check(request: Request, action: RequestAction, context: Context) -> str | Refusal:
    """The seat that this press would use, or why it does not count."""
    if request.status is not Status.PENDING:
        return too_late(request)
    if any(action.by == vote.by for vote in request.routing.votes):
        return refuse("You have already approved {it}. One person counts once.", request)
    if any(action.by == vote.seat for vote in request.routing.votes):
        return refuse("Your delegate has already approved {it} in your place.", request)
    if action.by == request.requester and action.by in escalation.ineligible(request):
        text = (
            "You asked for {it}, so someone else must decide. To withdraw it: $command cancel {id}"
        )
        return refuse(text, request)
    if action.by in escalation.ineligible(request):
        text = (
            "You gave the agent an instruction in this thread before it asked for {it}. I cannot "
            "tell whose words led to a call, so someone else must decide."
        )
        return refuse(text, request)
    if action.seen != card_version(request):
        return refuse("{it} has changed since that card was drawn. Read it again first.", request)
    # A press gains no say by waiting for a worker.
    if seat := seat_of(escalation.as_of(request, action.queued_at), action.by, context.roster):
        return seat
    if seat_of(request, action.by, context.roster):
        return refuse("{it} came to you only after you had pressed. Press again.", request)
    text = "You are not among those who may answer {it}, so your press did not count."
    if request.routing.asked:
        text += " It is with {who}."
    if action.by in context.roster.members(context.admins):
        ways = "deny" if request.terms.is_strict else "approve|deny"
        text += f" As an admin: $command override {{id}} {ways} REASON"
    return refuse(text, request, who=request.routing.asked)


def check_yes(request: Request, action: RequestAction, context: Context) -> str | Refusal:
    """Like `check`, for a yes or an answer. Raises LookupFailedError if it must wait."""
    seat = check(request, action, context)
    is_open = request.status is Status.PENDING and action.seen == card_version(request)
    may_come = is_open and action.by not in escalation.ineligible(request)
    if isinstance(seat, Refusal) and may_come and request.awaits_rota:
        if isinstance(check(on_call.as_last_answered(request), action, context), str):
            raise LookupFailedError("The policy's function does not say who is on call.")
        text = (
            "I cannot find out who is on call for {it}, and you were not when I last could, so "
            "your press did not count. If you are now, press again later."
        )
        return refuse(text, request)
    if (
        isinstance(seat, str)
        and action.by in request.routing.self_assigned_admins
        and request.ask.kind == "approval"
    ):
        text = (
            "You brought {it} to yourself, so your yes is an override, and needs a reason: "
            "$command override {id} approve REASON"
        )
        return refuse(text, request)
    return seat


def approve(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    request = step.request
    if isinstance(seat := check_yes(request, action, context), Refusal):
        return seat
    if request.ask.kind == "question" and action.arguments is None:
        return refuse("{it} is a question. Press Answer on its card.", request)
    if request.ask.kind == "consent" and action.by != request.requester:
        return refuse("Only the person who asked can give consent for {it}.", request)
    if request.ask.kind == "question":
        step = step.set_run(reply=action.arguments)
    return _count(step, action.by, seat, context.roster)


def _count(step: Step, by: str, seat: str, roster: Roster) -> Step:
    stage = step.request.routing.stage
    step = step.route(votes=(*step.request.routing.votes, Vote(by=by, seat=seat, stage=stage)))
    step = step.audit("voted", by, stage=stage + 1, covering=None if seat == by else seat)
    request = step.request
    if request.votes_needed > 0:
        text = "Your approval of {it} is counted. It needs {more} more."
        step = step.tell_actor(note_on(request, text, more=request.votes_needed))
        return escalation.notify_approvers(step, roster, "asked")
    if stage + 1 < len(request.terms.stages):
        text = "Your approval of {it} is counted. It now goes to the next stage."
        step = step.tell_actor(note_on(request, text)).without_steering()
        return escalation.open_stage(step, roster, stage + 1)
    return step.settle(Status.APPROVED, "vote", *(vote.by for vote in request.routing.votes))


def deny(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    request = on_call.as_last_answered(step.request)
    second_thoughts = request.status is Status.PENDING and action.by in request.routing.voters
    if not second_thoughts and isinstance(seat := check(request, action, context), Refusal):
        return seat
    return step.settle(Status.DENIED, "vote", action.by, reason=action.reason)


def check_edit(request: Request, action: RequestAction, context: Context) -> Refusal | None:
    if isinstance(seat := check_yes(request, action, context), Refusal):
        return seat
    return None if request.terms.edit else refuse("The rule for {it} allows no edits.", request)


def edit(
    step: Step, action: RequestAction, context: Context, evaluation: Evaluation
) -> Step | Refusal:
    """Start over with other arguments, under the terms that those get, and count the editor."""
    old, terms = step.request, evaluation.terms
    if refusal := check_edit(old, action, context):
        return refusal
    if terms.action == "deny":
        text = "The policy denies those arguments, so {it} is unchanged. {why}"
        return refuse(text, old, why=terms.reason)
    if terms.channel not in (None, old.terms.channel):
        text = "Those arguments belong in another channel, so {it} is unchanged. Ask anew instead."
        return refuse(text, old)
    first = old.ruling.edit or Edit(
        by=action.by, before=old.shown, digest=repeated_calls.digest(old.ask)
    )
    if (terms.stages[:1], old.routing.stage) != (old.terms.stages[:1], 0):
        step = step.route(rung=0).without_steering()
    ruling = evaluation.ruling.evolve(
        revision=old.ruling.revision + 1,
        edit=first.evolve(by=action.by),
        needs_fresh_look=old.ruling.needs_fresh_look,
    )
    deadline = opening.expiry(evaluation.terms, step.now)
    step = step.set(call=evaluation.call, ruling=ruling, deadline=deadline)
    step = step.route(votes=(), stage=0, stage_opened_at=step.now, asked=())
    step = opening.audit_shown(step, "edited", action.by, evaluation)
    if terms.action == "allow":
        return step.settle(Status.APPROVED, "vote", action.by)
    step = step.route(remind_at=escalation.next_reminder(step.request, step.now))
    text = "Your edit is saved. With those arguments, {it} needs other people's approval."
    if seat := seat_of(step.request, action.by, context.roster):
        seen = old.ruling.preview and old.ruling.preview.fingerprint
        if not ruling.preview or ruling.preview.fingerprint == seen:
            return _count(step, action.by, seat, context.roster)
        text = "Your edit is saved. {it} now shows other facts: read them, then press Approve."
    step = step.tell_actor(note_on(step.request, text))
    return escalation.notify_approvers(step, context.roster, "asked")
