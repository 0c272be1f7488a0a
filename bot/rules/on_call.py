"""Following a rota: what the answers of a request's `call:` functions mean as they age."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from bot.rules import escalation
from bot.rules.roster import Roster
from bot.rules.step import Step
from store.records.requests import Request, Status

FRESH_FOR = timedelta(minutes=2)
"""How long someone who has gone off call may still answer."""


def stale_calls(request: Request, now: datetime, fresh_for: timedelta) -> list[str]:
    """The functions to ask again: those of this stage and the next whose answer is too old."""
    if request.status is not Status.PENDING or request.is_past_deadline(now):
        return []
    named = {
        who
        for stage in request.terms.stages[request.routing.stage :][:2]
        for who in stage.principals
    }
    return [
        call
        for call, answer in request.ruling.called.items()
        if call in named and now - answer.asked_at >= fresh_for
    ]


def take_answers(step: Step, answers: Mapping[str, tuple[str, ...] | None], roster: Roster) -> Step:
    """Record new answers, None for a failure, and ask whoever is on call now."""
    request = step.request
    if request.status is not Status.PENDING:
        return step
    called = dict(request.ruling.called)
    for call in answers.keys() & called.keys():
        old, named = called[call], answers[call]
        called[call] = old.evolve(
            principals=old.principals if named is None else named,
            asked_at=step.now,
            failing=named is None,
        )
        if named is None and not old.failing:
            text = "I cannot find out who is on call for {it}. Their Approve waits until I can."
            step = step.audit("call_failed", function=call).announce_once(text)
        elif named is not None and set(named) != set(old.principals):
            step = step.audit("handed_over", function=call, to=list(named))
    return escalation.notify_approvers(step.set_ruling(called=called), roster, "asked")


def as_last_answered(request: Request) -> Request:
    """The request as if its failing functions had repeated their last answers."""
    called = {call: answer.evolve(failing=False) for call, answer in request.ruling.called.items()}
    return request.evolve(ruling=request.ruling.evolve(called=called))
