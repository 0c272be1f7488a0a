"""An approval that an API caller acts on: one claimant starts it, and reports how it ended."""

from datetime import datetime, timedelta

from bot.rules import execution
from bot.rules.step import Refusal, Step, note_on, refuse
from bot.rules.titles import caller_name
from bot.text.causes import outcome_of
from store.records.causes import Cause
from store.records.requests import STARTED, Claim, Request, Status

PAUSED = "paused"


def standing(request: Request, now: datetime, *, paused: bool) -> str:
    """The status as a caller is told it, which is "approved" only while it may go ahead."""
    if request.status is not Status.APPROVED:
        return request.status.value
    if request.is_past_deadline(now) and not request.has_agent:
        return Status.EXPIRED.value
    return PAUSED if paused else request.status.value


def hold(step: Step, claimant: str, timeout: timedelta) -> Step:
    return step.set_run(claim=Claim(claimant=claimant, until=step.now + timeout))


def renew(step: Step, claimant: str, timeout: timedelta) -> Step | Refusal:
    """Judge a claim that has not started the request: only its holder gets more time."""
    request = step.request
    if request.status is Status.RUNNING and _holds(request, claimant):
        return hold(step, claimant, timeout)
    if request.status in STARTED:
        return refuse("{it} was claimed before, and must not run again.", request)
    text = "{it} is {status}, so it must not run." + (" {why}" if request.run.cause else "")
    return refuse(text, request, status=request.status, why=outcome_of(request))


def report(step: Step, claimant: str, status: Status, outcome: str) -> Step | Refusal:
    """Record how the call ended. The claimant's word outranks an admin's guess, but only once."""
    request = step.request
    if not _holds(request, claimant):
        return refuse('{it} is not held by this claimant. Report "running" first.', request)
    if status is Status.UNKNOWN:
        return execution.mark_unknown(
            step, Cause.REPORTED if outcome else Cause.CALLER_UNSURE, outcome
        )
    if request.status in (Status.RUNNING, Status.UNKNOWN) or request.run.marked_by:
        if status is Status.NOT_RUN:
            return execution.not_run(step, Cause.REPORTED, outcome or "Its caller left it.")
        return execution.finish(step, outcome, failed=status is Status.FAILED)
    if request.status is status:
        return step
    return refuse("{it} was already reported as {status}.", request, status=request.status)


def ran_anyway(step: Step) -> Step | Refusal:
    """Record that the call ran unclaimed. Its timer, due at once, tells the admins."""
    request = step.request
    if request.has_agent or request.status in STARTED:
        return refuse("{it} was started with its approval.", request)
    if request.run.ran_anyway:
        return step
    if request.is_open:  # Or a yes could run it a second time.
        step = step.settle(Status.CANCELLED, "cancel", operator=caller_name(request.caller))
    step = step.set_run(ran_anyway=True, cause=None, detail="")
    step = step.route(recheck_at=step.now).audit("ran_anyway")
    text = "{it} had no go-ahead, and its caller ran it anyway. The admins are told."
    return step.announce(note_on(request, text))


def lapses_at(request: Request) -> datetime | None:
    claim = request.run.claim
    return claim.until if claim and request.status is Status.RUNNING else None


def lapse(step: Step) -> Step:
    at = lapses_at(step.request)
    return execution.mark_unknown(step, Cause.CALLER_SILENT) if at and step.now >= at else step


def _holds(request: Request, claimant: str) -> bool:
    return request.run.claim is not None and request.run.claim.claimant == claimant
