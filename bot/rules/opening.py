"""Opening a request, once the policy has ruled on its ask."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from bot.rules import escalation, working_hours
from bot.rules.roster import Roster
from bot.rules.step import Step
from bot.rules.titles import label
from bot.text.redaction import shown_details
from store.records.asks import Arguments, Ask
from store.records.base import Place
from store.records.grants import Grant
from store.records.messages import SharedFile
from store.records.notes import note
from store.records.outbox import PostCard
from store.records.requests import CallAnswer, Edit, Preview, Request, Requester, Status
from store.records.terms import Terms


@dataclass(frozen=True)
class Evaluation:
    """An ask with all that the policy, and the user's code that it names, said of it."""

    ask: Ask
    terms: Terms
    masked: Arguments | None = None
    secrets: tuple[str, ...] = ()
    preview: Preview | None = None
    called: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    """Whom each `call:` named; None where it failed."""
    problems: tuple[str, ...] = ()
    """The `call:` functions that failed."""
    edit: Edit | None = None
    """Set when the ask is that of an edited request, asked again."""
    needs_fresh_look: bool = False
    version: str = ""
    """Of the policy, with the files of its functions."""

    def answers(self, now: datetime) -> dict[str, CallAnswer]:
        return {
            call: CallAnswer(principals=named or (), asked_at=now, failing=named is None)
            for call, named in self.called.items()
        }

    def deadline(self, now: datetime) -> datetime | None:
        expire = self.terms.expire
        return working_hours.after(now, expire, self.terms.hours) if expire else None


@dataclass(frozen=True)
class Origin:
    """Where a request comes from. Each field becomes the request's of that name."""

    place: Place
    requester: str | None
    thread: str | None = None
    words: str = ""
    asked_ts: str = ""
    caller: str = ""
    bundle: str | None = None
    earlier: tuple[Requester, ...] = ()
    heard_from: tuple[str, ...] = ()
    held_since: datetime | None = None
    agent: str | None = None
    session: str | None = None
    link: str = ""
    sender: str = ""
    files: tuple[SharedFile, ...] = ()


def draft(id: str, evaluation: Evaluation, origin: Origin, now: datetime) -> Step:
    request = Request(
        id=id,
        **vars(origin),
        needs_fresh_look=evaluation.needs_fresh_look,
        ask=evaluation.ask,
        masked=evaluation.masked,
        terms=evaluation.terms,
        called=evaluation.answers(now),
        preview=evaluation.preview,
        edit=evaluation.edit,
        opened_at=now,
        stage_opened_at=now,
        deadline=evaluation.deadline(now),
    )
    return audit_shown(Step.of(request, now), "opened", origin.requester, evaluation)


def audit_shown(step: Step, what: str, by: str | None, evaluation: Evaluation) -> Step:
    request = step.request
    shown: Arguments = {"arguments": request.shown, "words": request.words}
    if request.earlier:
        shown["earlier"] = [{"user": one.user, "words": one.words} for one in request.earlier]
    if request.ask.details:
        shown["details"] = shown_details(request)
    if request.link:
        shown["link"] = request.link
    if request.preview:
        shown["preview"] = {"title": request.preview.title, "facts": dict(request.preview.facts)}
    if request.ask.warning:
        shown["warning"] = request.ask.warning
    terms, problems = request.terms, "; ".join(evaluation.problems)
    return step.audit(
        what,
        by,
        shown=shown,
        rule=terms.rule,
        policy=terms.policy,
        version=evaluation.version if evaluation.version != terms.policy else "",
        caller=request.caller,
        requesters=list(request.requesters),
        channel=request.place.channel,
        kind=request.ask.kind if request.ask.kind != "approval" else "",
        problems=problems,
    )


def return_to_model(step: Step, reason: str) -> Step:
    """Settle an ask that should trouble no person."""
    return step.settle(Status.DENIED, "unasked", reason=reason)


def settle_by(step: Step, grant: Grant) -> Step:
    return step.settle(Status.APPROVED, "grant", grant.owner, reason=grant.name)


def begin(step: Step, roster: Roster, grant: Grant | None = None) -> Step:
    """Post the card, and settle the request by its rule or a grant, or else ask people."""
    request = step.request
    home = Place(channel=request.terms.channel) if request.terms.channel else request.place
    if request.has_card:
        step = step.enqueue(PostCard(to=home, request=request.id))
    if request.has_card and request.terms.channel and request.has_agent:
        text = "{it} has its card in a separate channel. The reply will come here."
        step = step.announce_once(note(text, it=label(request)))
    if request.terms.action == "deny":
        return step.settle(Status.DENIED, "rule", reason=request.terms.reason)
    if request.terms.action == "allow":
        return step.settle(Status.APPROVED, "rule")
    if grant:
        return settle_by(step, grant)
    return escalation.open_stage(step, roster, 0)
