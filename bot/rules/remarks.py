"""A requester's second thoughts.

No list of phrases would find them all, so whatever a requester writes, edits or deletes after the
instruction goes onto the card, and a yes counts only from a view that showed it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.rules.step import Step
from bot.text.redaction import scrub, secrets_of
from store.records.actions import CardAction
from store.records.activity import Line, ThreadActivity, order
from store.records.requests import Remark, Request, Status
from store.records.threads import Thread

KEPT = 20
_ASKED_AGAIN = "{it} was approved before that and had not started, so it needs a yes once more."


@dataclass(frozen=True)
class Unread:
    """What the view behind a yes left out."""

    action: CardAction
    """The yes as it would be from a view that showed everything."""
    lines: Sequence[Line] = ()
    """Other people's messages."""
    hidden: int = 0
    """How many more there are, which this person may not read."""
    overflows: bool = False
    """Earlier ones are no longer kept."""


def can_take(request: Request, author: str) -> bool:
    """Whether it is this person's request, and they could still withdraw it."""
    return request.is_open and request.ask.kind == "approval" and author in request.requesters


def add(step: Step, line: Line, secrets: Sequence[str]) -> Step:
    """Quote a line, in the place of what it said before."""
    request = step.request
    words = scrub(line.text, (*secrets, *secrets_of(request)))
    did = ("edited" if words else "deleted") if line.edited else "wrote"
    remark = Remark(user=line.author, ts=line.ts, did=did, words=words, at=line.at or step.now)
    others = [other for other in request.remarks if other.ts != remark.ts]
    step = step.set(remarks=[*others, remark][-KEPT:], remark_count=request.remark_count + 1)
    return step.audit("remarked", remark.user, did=remark.did)


def ask_again(step: Step, why: str = _ASKED_AGAIN) -> Step:
    """Take back the last stage's yes, which came before the remark. Its timer asks anew."""
    request = step.request
    if request.status is not Status.APPROVED or not request.terms.stages:
        return step
    earlier = [vote for vote in request.routing.votes if vote.stage < request.routing.stage]
    step = step.set_run(status=Status.PENDING, decision=None)
    return step.route(votes=earlier, recheck_at=step.now).announce_once(why)


def made_during_turn(thread: Thread, activity: ThreadActivity) -> list[Line]:
    """The requesters' lines that the agent has not read, or not as they now are."""
    return [
        line
        for line in activity.lines
        if line.author in thread.requesters
        if (line.text if order(line.ts) > order(thread.asked_ts) else is_unread_edit(line, thread))
    ]


def is_unread_edit(line: Line, thread: Thread) -> bool:
    """Whether a line that the agent may have read has since been edited or deleted."""
    is_later = line.at and thread.read_at and line.at > thread.read_at
    return bool(line.edited and is_later and order(line.ts) <= order(thread.asked_ts))


def count(requests: Iterable[Request]) -> int:
    """What a yes to these requests must name. Each count only grows, so their sum will do."""
    return sum(request.remark_count for request in requests)


def of_all(requests: Iterable[Request]) -> list[Remark]:
    """The remarks on some requests, each once, oldest first."""
    found = {(remark.ts, remark.at): remark for one in requests for remark in one.remarks}
    return sorted(found.values(), key=lambda remark: remark.at)
