"""Bringing a request up to what it had become before Redis lost writes."""

from bot.rules import execution
from bot.rules.step import Step
from store.records.causes import Cause
from store.records.requests import STARTED, How, Status

_FORGOTTEN = "Redis lost the details of this decision."
_ENDINGS: dict[Status, How] = {
    Status.DENIED: "vote",
    Status.CANCELLED: "cancel",
    Status.EXPIRED: "timer",
}


def progress(status: Status) -> int:
    """How far a request has got. It never goes back, but for a start that is taken back."""
    if status in STARTED:
        return 3
    return {Status.PENDING: 0, Status.APPROVED: 1}.get(status, 2)


def catch_up(step: Step, reached: Status) -> Step:
    """End a request that a witness has seen further on. After a lost yes, it may have started."""
    if progress(reached) <= progress(step.request.status):
        return step
    if reached in _ENDINGS:
        return _decided(step, reached, _ENDINGS[reached])
    if step.request.status is not Status.APPROVED:
        step = _decided(step, Status.APPROVED, "vote")
    if reached is Status.NOT_RUN:
        return execution.not_run(step, Cause.LOST_REASON)
    return execution.mark_unknown(step.set_run(status=Status.RUNNING), Cause.LOST_START)


def _decided(step: Step, status: Status, how: How) -> Step:
    step = step.settle(status, how, operator="someone", reason=_FORGOTTEN)
    decision = step.request.decision
    # Not now, or its turn would pass for one that a person has set going since the loss.
    return step.set_run(decision=decision and decision.evolve(at=step.request.opened_at))
