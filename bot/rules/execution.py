"""What happens to a request after its approval: the start of its tool, and the outcome."""

import json
from datetime import timedelta

from bot.rules.step import Step, note_on
from bot.text import outcome_masking
from bot.text.causes import explain, outcome_of
from store.records.asks import Arguments
from store.records.causes import Cause
from store.records.requests import Status
from store.text import clip

OUTCOME_LENGTH = 500
FACTS_PATIENCE = timedelta(minutes=30)


def canonical_json(value: object) -> str:
    """Equal only for equal values of equal types, unlike `==`, for which True is 1."""
    return json.dumps(value, sort_keys=True)


def start(step: Step, arguments: Arguments, fingerprint: str | None, denial: str) -> Step:
    """Start an approved request, or end it. Only `bot.requests.starting` may call this.

    The preview's `fingerprint` and the policy's `denial`, if any, are as of just now.
    """
    request = step.request
    if request.status is not Status.APPROVED:
        return step
    if request.is_past_deadline(step.now):
        return miss_deadline(step)
    if denial:
        return not_run(step, Cause.POLICY_CHANGED, denial)
    if canonical_json(arguments) != canonical_json(request.ask.arguments):
        return not_run(step, Cause.ARGUMENTS_CHANGED)
    if request.ruling.preview and fingerprint != request.ruling.preview.fingerprint:
        return not_run(step, Cause.FACTS_CHANGED)
    return step.set_run(status=Status.RUNNING).audit("running")


def wait_for_facts(step: Step, problem: str) -> Step:
    """Keep an approval whose preview fails, for a while. Its thread is told once."""
    request = step.request
    if request.status is not Status.APPROVED:
        return step
    if not request.run.facts_missing_since:
        text = "{it} is approved, and has not run yet. {cause} I keep trying until {until}."
        cause = explain(Cause.FACTS_UNAVAILABLE, problem)
        step = step.set_run(facts_missing_since=step.now)
        return step.announce_once(text, cause=cause, until=step.now + FACTS_PATIENCE)
    is_late = step.now >= request.run.facts_missing_since + FACTS_PATIENCE
    return not_run(step, Cause.FACTS_UNAVAILABLE, problem) if is_late else step


def undo_start(step: Step) -> Step:
    if step.request.status is not Status.RUNNING:
        return step
    return step.set_run(status=Status.APPROVED).audit("released")


def finish(step: Step, summary: str, *, failed: bool) -> Step:
    """Record what the tool did. That outranks `unknown`, and an admin's guess."""
    if not failed:
        return _end(step, Status.DONE, None, summary)
    text = "{it} raised an error, and may have taken effect in part. Its card has the details."
    return _end(step, Status.FAILED, None, summary).announce_once(text)


def not_run(step: Step, cause: Cause, detail: str = "") -> Step:
    step = _end(step, Status.NOT_RUN, cause, detail)
    return step.announce_once("{it} was approved but not run. {why}", why=outcome_of(step.request))


def give_up(step: Step, cause: Cause, detail: str = "") -> Step:
    """End a request that this attempt will not run. An earlier one may have started it."""
    if step.request.status is Status.APPROVED:
        return not_run(step, cause, detail)
    return mark_unknown(step, Cause.INTERRUPTED)


def deny_unclaimed(step: Step, denial: str) -> Step:
    """End an approval that no API caller has claimed. One may have gone ahead all the same."""
    if step.request.status is not Status.APPROVED:
        return step
    return _end(step, Status.NOT_RUN, Cause.POLICY_CHANGED_UNCLAIMED, denial)


def miss_deadline(step: Step) -> Step:
    """End an approval whose deadline has passed.

    An API caller may have gone ahead without a claim, so its card cannot say "not run".
    """
    if step.request.has_agent:
        return not_run(step, Cause.TOO_LATE)
    return step.set_run(status=Status.EXPIRED).audit("lapsed")


def mark_unknown(step: Step, cause: Cause, detail: str = "") -> Step:
    """Nobody can tell whether it took effect. Its timer, due at once, tells the admins."""
    if step.request.status is not Status.RUNNING:
        return step
    step = _end(step, Status.UNKNOWN, cause, detail)
    if not step.request.awaits_mark:
        return step
    text = "The outcome of {it} is unknown. {cause} It will not run again; the admins are told."
    told = note_on(step.request, text, cause=outcome_of(step.request))
    return step.route(recheck_at=step.now).announce(told)


def _end(step: Step, status: Status, cause: Cause | None, detail: str) -> Step:
    detail = clip(outcome_masking.masked(detail, step.request), OUTCOME_LENGTH)
    step = step.set_run(status=status, cause=cause, detail=detail, marked_by=None)
    ended = step.route(recheck_at=None)
    return ended.audit(status, outcome=explain(cause, detail), cause=cause and cause.value)
