"""The record's own account of what became of a turn's requests, which ends the agent's reply.

A model may claim success after a denial, so it must not have the last word.
"""

from collections import Counter
from collections.abc import Sequence

from bot.rules.titles import label
from bot.text.characters import visible
from store.records.causes import Cause
from store.records.notes import Note, Public, note
from store.records.requests import Request, Status
from store.text import clip

_MOST_LINES = 5
_REASON_LENGTH = 200
_BY_ITSELF = ("rule", "grant")
_REFUSALS = {Status.DENIED: "Denied", Status.CANCELLED: "Cancelled"}
_OUTCOMES = {
    Status.DONE: "done",
    Status.FAILED: "failed, and may have taken effect in part",
    Status.UNKNOWN: "outcome unknown",
}


def is_news(request: Request) -> bool:
    """Whether the reply must say how it ended. An answered question, or routine, need not."""
    decision = request.decision
    if not decision or decision.how == "unasked" or not request.has_card:
        return False
    routine = decision.how in _BY_ITSELF or request.ask.kind != "approval"
    return not (routine and request.status is Status.DONE)


def to_notify(requests: Sequence[Request]) -> tuple[str, ...]:
    """The requesters who waited for a decision that was not their own."""
    waited = (
        one.requester
        for one in requests
        if one.decision and one.decision.how not in _BY_ITSELF
        if one.requester and one.decision.by != (one.requester,)
    )
    return tuple(dict.fromkeys(waited))


def account(requests: Sequence[Request]) -> Note:
    """One line for each request, or for many of them, for each way that they ended."""
    many = len(requests) > _MOST_LINES
    endings = Counter((*_ending(one), "" if many else label(one)) for one in requests)
    lines: list[str] = []
    values: dict[str, str | tuple[str, ...]] = {}
    for number, ((ending, who, why, name), count) in enumerate(endings.items()):
        values[f"what{number}"] = name or Public(f"{count} request{'s' if count > 1 else ''}")
        values[f"who{number}"] = who
        values[f"why{number}"] = Public(why, outside="")
        said = ending.replace("WHO", f"{{who{number}}}")
        lines.append(f"{{what{number}}}: {said}.{{why{number}}}")
    return note("\n".join(lines), **values)


def _ending(request: Request) -> tuple[str, str | tuple[str, ...], str]:
    """A sentence in which WHO stands for the deciders, those, and why they refused."""
    decision = request.decision
    if not decision or request.status is Status.EXPIRED:
        return "Expired; not run", "", ""
    reason = visible(clip(" ".join(decision.reason.split()), _REASON_LENGTH))
    if request.ruling.cause is Cause.PREVIEW_FAILED:
        return "Nobody was asked; not run", "", f" {reason}"
    verb = _REFUSALS.get(request.status, "Approved")
    outcome = _OUTCOMES.get(request.status, "not run")
    who = decision.by or decision.operator or Public("the policy")
    why = f" Reason: {reason}" if reason and request.status in _REFUSALS else ""
    return f"{verb} by WHO; {outcome}", who, why
