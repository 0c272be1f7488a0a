"""A request lasts only as long as its API caller waits for it."""

from datetime import datetime, timedelta

from bot.rules import working_hours
from bot.rules.step import Step
from bot.rules.titles import caller_name
from store.records.requests import Request, Status, Wait
from store.records.terms import Stage, Terms

GONE = "It no longer waits for the answer."
CHECK_EVERY = timedelta(seconds=10)
MISSES = 3
"""So many checks in a row must find an attended request unread.

They are counted, not timed: while the bot is down nobody can read, but no check is made either.
"""


def expect(step: Step, timeout: timedelta | None, *, attended: bool) -> Step:
    """Fit the deadline, rungs and reminders to the caller's latest word on how it waits."""
    request = step.request
    if not request.is_open or request.is_past_deadline(step.now):
        return step
    by_rule = request.wait.rule_deadline if request.wait else request.deadline
    deadline = min(filter(None, (by_rule, timeout and step.now + timeout)), default=None)
    terms = fitted = (request.wait and request.wait.rule_terms) or request.terms
    if deadline and deadline != by_rule:
        fitted = _fitted(terms, request.opened_at, deadline - request.opened_at)
    wait = Wait(rule_deadline=by_rule, rule_terms=None if fitted == terms else terms)
    step = step.set(wait=wait if timeout or attended else None, deadline=deadline).set_ruling(
        terms=fitted
    )
    return _check_after(step, timedelta(0)) if attended else step


def is_cut_short(request: Request) -> bool:
    """Whether its deadline is its caller's, and not its rule's."""
    return request.wait is not None and request.deadline != request.wait.rule_deadline


def check_at(request: Request) -> datetime | None:
    return request.wait.check_at if request.wait and request.is_open else None


def note_reader(step: Step, stays: timedelta) -> Step:
    """Put off the check while the caller reads. Most reads change nothing, and cost no commit."""
    at = check_at(step.request)
    return _check_after(step, stays) if at and at <= step.now + stays + CHECK_EVERY else step


def check(step: Step) -> Step:
    """Cancel an attended request whose caller has gone."""
    request, wait, at = step.request, step.request.wait, check_at(step.request)
    if not (wait and at) or step.now < at or request.is_past_deadline(step.now):
        return step
    if wait.misses + 1 < MISSES:
        return step.set(wait=wait.evolve(check_at=step.now + CHECK_EVERY, misses=wait.misses + 1))
    caller = caller_name(request.caller)
    return step.settle(Status.CANCELLED, "cancel", reason=GONE, operator=caller)


def _check_after(step: Step, stays: timedelta) -> Step:
    wait = step.request.wait or Wait()
    return step.set(wait=wait.evolve(check_at=step.now + stays + 3 * CHECK_EVERY, misses=0))


def _fitted(terms: Terms, start: datetime, timeout: timedelta) -> Terms:
    """If a rung or the first reminder would come too late, bring it forward, on the wall clock."""
    times = [*terms.remind[:1], *(rung.after for stage in terms.stages for rung in stage.ladder)]
    if max(times, default=timedelta(0)) < working_hours.between(
        start, start + timeout, terms.hours
    ):
        return terms
    stages = [_fitted_stage(stage, timeout / len(terms.stages)) for stage in terms.stages]
    # One reminder, when a third of the wait is left.
    is_late = terms.remind and terms.remind[0] >= timeout
    remind = (timeout * 2 / 3,) if is_late else terms.remind
    return terms.evolve(hours=None, stages=stages, remind=remind)


def _fitted_stage(stage: Stage, span: timedelta) -> Stage:
    if all(rung.after < span for rung in stage.ladder):
        return stage
    share = span / (len(stage.ladder) + 2)  # The approvers and the admins get one too.
    ladder = [
        rung.evolve(after=min(rung.after, share * number))
        for number, rung in enumerate(stage.ladder, 1)
    ]
    return stage.evolve(ladder=ladder)
