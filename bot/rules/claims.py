"""An approval that an API caller acts on: one claimant starts it, and reports how it ended."""

from datetime import datetime, timedelta

from bot.rules import execution, waiting
from bot.rules.step import Refusal, Step, refuse
from bot.rules.titles import caller_name, label
from store.records.notes import note
from store.records.requests import STARTED, Claim, Request, Status

PAUSED = "paused"
SILENT = "Its caller claimed it, and then stopped reporting."


def standing(request: Request, now: datetime, *, paused: bool) -> str:
    """The status as a caller is told it, which is "approved" only while it may go ahead."""
    if request.status is not Status.APPROVED:
        return request.status.value
    if request.is_past_deadline(now) and not request.has_agent:
        return Status.EXPIRED.value
    return PAUSED if paused else request.status.value


def claim(
    step: Step,
    claimant: str,
    timeout: timedelta,
    fingerprint: str | None,
    *,
    paused: bool,
    denial: str,
) -> Step | Refusal:
    """Start it, or give its claimant more time. The step is `not_run` if it is too late."""
    request = step.request
    held = Claim(claimant=claimant, until=step.now + timeout)
    if request.has_agent:
        return refuse("{it} is run by the agent, and cannot be claimed.", request)
    if request.status is Status.RUNNING and _holds(request, claimant):
        return step.set(claim=held)
    if request.status in STARTED:
        return refuse("{it} was claimed before, and must not run again.", request)
    if request.status is not Status.APPROVED:
        return refuse("{it} is {status}, so it must not run.", request, status=request.status)
    if standing(request, step.now, paused=paused) == PAUSED:
        return refuse("{it} is approved, but an admin has paused. Claim it later.", request)
    step = execution.start(step, request.ask.arguments, fingerprint, denial)
    return step.set(claim=held) if step.request.status is Status.RUNNING else step


def report(step: Step, claimant: str, status: Status, outcome: str) -> Step | Refusal:
    """Record how the call ended. The claimant's word outranks an admin's guess, but only once."""
    request = step.request
    if not _holds(request, claimant):
        return refuse('{it} is not held by this claimant. Report "running" first.', request)
    if status is Status.UNKNOWN:
        return execution.mark_unknown(step, outcome or "Its caller cannot tell how it ended.")
    if request.status in (Status.RUNNING, Status.UNKNOWN) or request.marked_by:
        return execution.finish(step, outcome, failed=status is Status.FAILED)
    if request.status is status:
        return step
    return refuse("{it} was already reported as {status}.", request, status=request.status)


def ran_anyway(step: Step) -> Step | Refusal:
    """Record that the call ran unclaimed. Its timer, due at once, tells the admins."""
    request = step.request
    if request.has_agent or request.status in STARTED:
        return refuse("{it} was started with its approval.", request)
    if request.ran_anyway:
        return step
    if waiting.is_open(request):  # Or a yes could run it a second time.
        step = step.settle(Status.CANCELLED, "cancel", operator=caller_name(request.caller))
    step = step.set(ran_anyway=True, outcome="", recheck_at=step.now).audit("ran_anyway")
    text = "{it} had no go-ahead, and its caller ran it anyway. The admins are told."
    return step.announce(note(text, it=label(request)))


def lapses_at(request: Request) -> datetime | None:
    return request.claim.until if request.claim and request.status is Status.RUNNING else None


def lapse(step: Step) -> Step:
    at = lapses_at(step.request)
    return execution.mark_unknown(step, SILENT) if at and step.now >= at else step


def _holds(request: Request, claimant: str) -> bool:
    return request.claim is not None and request.claim.claimant == claimant
