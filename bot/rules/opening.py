"""Opening a request, once the policy has ruled on its ask."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from bot.rules import hours, ladder
from bot.rules.naming import label
from bot.rules.roster import Roster
from bot.rules.runs import canonical
from bot.rules.step import Step
from store.asks import Arguments, Ask
from store.base import Place
from store.entries import PostCard
from store.notes import note
from store.office import Grant
from store.requests import Edit, Preview, Request, Status
from store.terms import Terms


@dataclass(frozen=True)
class Ruling:
    """An ask with all that the policy, and the user's code that it names, said of it."""

    ask: Ask
    terms: Terms
    masked: Arguments | None = None
    secrets: tuple[str, ...] = ()
    preview: Preview | None = None
    problems: tuple[str, ...] = ()
    """The `call:` functions that failed."""
    edit: Edit | None = None
    """Set when the ask is that of an edited request, asked again."""

    def deadline(self, now: datetime) -> datetime | None:
        expire = self.terms.expire
        return hours.after(now, expire, self.terms.hours) if expire else None


@dataclass(frozen=True)
class Origin:
    """Where a request comes from."""

    place: Place
    requester: str | None
    thread: str | None = None
    words: str = ""
    caller: str = ""
    bundle: str | None = None


def digest(ask: Ask) -> str:
    """Equal for a repeat of the same call."""
    return hashlib.sha256(f"{ask.tool} {canonical(ask.arguments)}".encode()).hexdigest()[:16]


def draft(id: str, ruling: Ruling, origin: Origin, now: datetime) -> Step:
    request = Request(
        id=id,
        thread=origin.thread,
        caller=origin.caller,
        place=origin.place,
        requester=origin.requester,
        words=origin.words,
        bundle=origin.bundle,
        ask=ruling.ask,
        masked=ruling.masked,
        terms=ruling.terms,
        preview=ruling.preview,
        edit=ruling.edit,
        opened_at=now,
        stage_opened_at=now,
        deadline=ruling.deadline(now),
    )
    return audit_shown(Step.of(request, now), "opened", origin.requester, ruling)


def audit_shown(step: Step, what: str, by: str | None, ruling: Ruling) -> Step:
    request = step.request
    shown: Arguments = {"arguments": request.shown, "words": request.words}
    if request.preview:
        shown["preview"] = {"title": request.preview.title, "facts": dict(request.preview.facts)}
    if request.ask.warning:
        shown["warning"] = request.ask.warning
    terms, problems = request.terms, "; ".join(ruling.problems)
    return step.audit(
        what,
        by,
        shown=shown,
        rule=terms.rule,
        policy=terms.policy,
        caller=request.caller,
        problems=problems,
    )


def turn_back(step: Step, reason: str) -> Step:
    """Settle an ask that should trouble no person."""
    return step.settle(Status.DENIED, "unasked", reason=reason)


def settle_by(step: Step, grant: Grant) -> Step:
    return step.settle(Status.APPROVED, "grant", grant.owner, reason=grant.name)


def begin(step: Step, roster: Roster, grant: Grant | None = None) -> Step:
    """Post the card, and settle the request by its rule or a grant, or else ask people."""
    request = step.request
    home = Place(channel=request.terms.channel) if request.terms.channel else request.place
    step = step.send(PostCard(to=home, request=request.id))
    if request.terms.channel and request.thread:
        text = "{it} has its card in a separate channel. The reply will come here."
        step = step.mention(note(text, it=label(request)))
    if request.terms.action == "deny":
        return step.settle(Status.DENIED, "rule", reason=request.terms.reason)
    if request.terms.action == "allow":
        return step.settle(Status.APPROVED, "rule")
    if grant:
        return settle_by(step, grant)
    return ladder.open_stage(step, roster, 0)
