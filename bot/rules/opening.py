"""Opening a request, once the policy has ruled on its ask."""

from dataclasses import dataclass, replace
from datetime import datetime

from bot.rules import escalation, working_hours
from bot.rules.roster import Roster
from bot.rules.step import Step
from bot.text.charges import why_over
from bot.text.redaction import mask, shown_details
from store.records.asks import Arguments, Ask
from store.records.calls import Call
from store.records.grants import Grant
from store.records.outbox import PostCard
from store.records.requests import Origin, Request, Routing, Ruling, Status
from store.records.terms import Terms


@dataclass(frozen=True)
class Evaluation:
    """A call and its ruling, with what is needed only until its request is opened."""

    call: Call
    ruling: Ruling
    secrets: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """The `call:` functions that failed."""
    version: str = ""
    """Of the policy, with the files of its functions."""
    given: Call | None = None
    beside: tuple[str, ...] = ()
    """What it was made from, if it must be made again once a total has moved."""

    @property
    def ask(self) -> Ask:
        return self.call.ask

    @property
    def terms(self) -> Terms:
        return self.ruling.terms

    def ruled(self, **changes: object) -> "Evaluation":
        return replace(self, ruling=self.ruling.evolve(**changes))


def expiry(terms: Terms, now: datetime) -> datetime | None:
    return working_hours.after(now, terms.expire, terms.hours) if terms.expire else None


def draft(id: str, evaluation: Evaluation, origin: Origin, now: datetime) -> Step:
    request = Request(
        id=id,
        call=evaluation.call,
        origin=origin,
        ruling=evaluation.ruling,
        routing=Routing(stage_opened_at=now),
        opened_at=now,
        deadline=expiry(evaluation.terms, now),
    )
    return audit_shown(Step.of(request, now), "opened", request.requester, evaluation)


def audit_shown(step: Step, what: str, by: str | None, evaluation: Evaluation) -> Step:
    request = step.request
    shown: Arguments = {"arguments": request.shown, "words": request.origin.words}
    if earlier := request.origin.earlier:
        shown["earlier"] = [{"user": one.user, "words": one.words} for one in earlier]
    if request.ask.details:
        shown["details"] = shown_details(request)
    if workspace := request.ask.workspace:
        told = workspace.model_dump(exclude_defaults=True)
        shown["workspace"] = mask(told, (), beside=evaluation.secrets)[0]
    if request.ask.attachments:
        shown["attachments"] = [one.in_brief() for one in request.ask.attachments]
    if request.origin.link:
        shown["link"] = request.origin.link
    if preview := request.ruling.preview:
        shown["preview"] = {"title": preview.title, "facts": dict(preview.facts)}
    if request.ask.warning:
        shown["warning"] = request.ask.warning
    roles = request.ask.roles
    terms, problems = request.terms, "; ".join(evaluation.problems)
    return step.audit(
        what,
        by,
        shown=shown,
        roles=roles.model_dump(mode="json", exclude_defaults=True) if roles else None,
        rule=terms.rule,
        policy=terms.policy,
        version=evaluation.version if evaluation.version != terms.policy else "",
        caller=request.caller,
        **request.call.provenance(),
        requesters=list(request.requesters),
        channel=request.place.channel,
        kind=request.ask.kind if request.ask.kind != "approval" else "",
        problems=problems,
        over=" ".join(map(why_over, terms.over)),
    )


def pass_on(step: Step, evaluation: Evaluation, roster: Roster) -> Step:
    """Start a waiting request over under other terms, as a limit of its own has no room left."""
    old = step.request
    # Its card stays where it is, and a caller's request still takes no edits.
    terms = evaluation.terms
    terms = terms.evolve(channel=old.terms.channel, edit=terms.edit and old.terms.edit, quiet=False)
    kept = old.ruling.model_dump(include={"edit", "needs_fresh_look"})
    step = step.set(
        call=evaluation.call,
        ruling=evaluation.ruling.evolve(terms=terms, revision=old.ruling.revision + 1, **kept),
        wait=old.wait and old.wait.evolve(rule_terms=None),
    )
    step = step.route(votes=(), stage=0).without_steering()
    return _settle_or_ask(audit_shown(step, "passed_on", None, evaluation), roster)


def return_to_model(step: Step, reason: str) -> Step:
    """Settle an ask that should trouble no person."""
    return step.settle(Status.DENIED, "unasked", reason=reason)


def settle_by(step: Step, grant: Grant) -> Step:
    return step.settle(Status.APPROVED, "grant", grant.owner, reason=grant.name, grant=grant.id)


def begin(step: Step, roster: Roster, grant: Grant | None = None) -> Step:
    """Post the card, and settle the request by its rule or a grant, or else ask people."""
    request = step.request
    if request.has_card:
        step = step.enqueue(PostCard(to=request.home, request=request.id))
    if request.has_card and request.terms.channel and request.has_agent:
        text = "{it} has its card in a separate channel. The reply will come here."
        step = step.announce_once(text)
    return _settle_or_ask(step, roster, grant)


def _settle_or_ask(step: Step, roster: Roster, grant: Grant | None = None) -> Step:
    request = step.request
    if request.terms.action == "deny":
        return step.settle(
            Status.DENIED, "rule", reason=request.terms.reason, cause=request.ruling.cause
        )
    if request.terms.action == "allow":
        return step.settle(Status.APPROVED, "rule")
    if grant:
        return settle_by(step, grant)
    return escalation.open_stage(step, roster, 0)
