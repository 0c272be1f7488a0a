"""What happens to a request after its approval: the start of its tool, and the outcome."""

import json
from datetime import timedelta

from bot.rules.step import Step
from bot.rules.titles import label
from bot.text import outcome_masking
from store.records.asks import Arguments
from store.records.notes import note
from store.records.requests import Status
from store.text import clip

OUTCOME_LENGTH = 500
FACTS_PATIENCE = timedelta(minutes=30)
TOO_LATE = "Its deadline passed before it could start."
OTHER_AGENT = "The agent that asked for it is no longer running."
FACTS_MOVED = "The facts have changed since its card was posted."


def canonical_json(value: object) -> str:
    """Equal only for equal values of equal types, unlike `==`, for which True is 1."""
    return json.dumps(value, sort_keys=True)


def start(step: Step, arguments: Arguments, fingerprint: str | None, denial: str) -> Step:
    """Start an approved request. This is the only way to `running`.

    The preview's `fingerprint` and the policy's `denial`, if any, are as of just now.
    """
    request = step.request
    if request.status is not Status.APPROVED:
        return step
    if request.is_past_deadline(step.now):
        return miss_deadline(step)
    if denial:
        return not_run(step, denial)
    if canonical_json(arguments) != canonical_json(request.ask.arguments):
        return not_run(step, "The arguments about to run differ from those on its card.")
    if request.preview and fingerprint != request.preview.fingerprint:
        return not_run(step, FACTS_MOVED)
    return step.set(status=Status.RUNNING).audit("running")


def wait_for_facts(step: Step, cause: str) -> Step:
    """Keep an approval whose preview fails, for a while. Its thread is told once."""
    request = step.request
    if request.status is not Status.APPROVED:
        return step
    if not request.facts_missing_since:
        text = "{it} is approved, and has not run yet. {cause} I keep trying until {until}."
        told = note(text, it=label(request), cause=cause, until=step.now + FACTS_PATIENCE)
        return step.set(facts_missing_since=step.now).announce_once(told)
    is_late = step.now >= request.facts_missing_since + FACTS_PATIENCE
    return not_run(step, cause) if is_late else step


def undo_start(step: Step) -> Step:
    if step.request.status is not Status.RUNNING:
        return step
    return step.set(status=Status.APPROVED).audit("released")


def finish(step: Step, summary: str, *, failed: bool) -> Step:
    """Record what the tool did. That outranks `unknown`, and an admin's guess."""
    if not failed:
        return _end(step, Status.DONE, summary)
    text = "{it} raised an error, and may have taken effect in part. Its card has the details."
    return _end(step, Status.FAILED, summary).announce_once(note(text, it=label(step.request)))


def not_run(step: Step, cause: str) -> Step:
    text = note("{it} was approved but not run. {cause}", it=label(step.request), cause=cause)
    return _end(step, Status.NOT_RUN, cause).announce_once(text)


def deny_unclaimed(step: Step, denial: str) -> Step:
    """End an approval that no API caller has claimed. One may have gone ahead all the same."""
    if step.request.status is not Status.APPROVED:
        return step
    return _end(step, Status.NOT_RUN, f"Never claimed, and no longer to be used. {denial}")


def miss_deadline(step: Step) -> Step:
    """End an approval whose deadline has passed.

    An API caller may have gone ahead without a claim, so its card cannot say "not run".
    """
    if step.request.has_agent:
        return not_run(step, TOO_LATE)
    return step.set(status=Status.EXPIRED).audit("lapsed")


def mark_unknown(step: Step, cause: str) -> Step:
    """Nobody can tell whether it took effect. Its timer, due at once, tells the admins."""
    if step.request.status is not Status.RUNNING:
        return step
    if step.request.terms.quiet:
        return _end(step, Status.UNKNOWN, cause)
    text = "The outcome of {it} is unknown. {cause} It will not run again; the admins are told."
    step = _end(step, Status.UNKNOWN, cause).set(recheck_at=step.now)
    return step.announce(note(text, it=label(step.request), cause=cause))


def _end(step: Step, status: Status, outcome: str) -> Step:
    outcome = clip(outcome_masking.masked(outcome, step.request), OUTCOME_LENGTH)
    step = step.set(status=status, outcome=outcome, marked_by=None, recheck_at=None)
    return step.audit(status, outcome=outcome)
