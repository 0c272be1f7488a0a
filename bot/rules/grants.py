"""Approval in advance, which never reaches further than its owner's own press would."""

from collections.abc import Sequence

from bot.rules import opening, repeated_calls, votes
from bot.rules.roster import LookupFailedError, Roster
from bot.rules.step import Context, Refusal, Step, refuse
from bot.text.characters import look_alike_in, visible
from store.records.actions import RequestAction
from store.records.causes import Cause
from store.records.facts import Cover
from store.records.grants import Grant
from store.records.notes import note
from store.records.requests import Request, Status


def give(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    """Approve, and let the same rule's calls in this thread pass for a while."""
    request = step.request
    if not (request.terms.grant and request.scope):
        return refuse("The rule for {it} allows no approval in advance.", request)
    approved = votes.approve(step, action, context)
    if isinstance(approved, Refusal) or approved.request.status is not Status.APPROVED:
        return approved
    if not _is_named(request, action.by, context.roster):
        text = "Only the rule's own approvers can approve in advance. For {it}, press Approve."
        return refuse(text, request)
    until = step.now + request.terms.grant
    given = Grant(
        id=request.id,
        owner=action.by,
        until=until,
        wake_at=until,
        thread=request.scope,
        requester=request.requester,
        is_verified=request.requester not in request.call.merely_named,
        tool=request.ask.tool,
        rule=request.terms.rule,
        policy=request.terms.policy,
        rule_hash=request.terms.rule_hash,
        agent=request.origin.agent,
        identity=request.ask.identity,
        given_at=step.now,
        call=only_call(request),
        covers=request.terms.covers,
        remarks=tuple(remark.at for remark in request.remarks),
    )
    calls = "repeats of this very call" if given.call else "further {tool} calls ({rule})"
    calls = "further calls of {what}" if given.covers else calls
    text = (
        "{who} approved " + calls + " by the same person in this thread, until "
        "{until}. To end that: $command revoke {id}"
    )
    what = visible(", ".join(cover.text for cover in given.covers))
    told = note(
        text, who=[action.by], tool=given.tool, rule=given.rule, what=what, until=until, id=given.id
    )
    return (
        approved.also_save(given)
        .audit("granted", action.by, until=until.isoformat(), covers=what)
        .announce(told)
    )


def only_call(request: Request) -> str:
    """The one call that a grant on this card would cover; empty if it covers any arguments.

    A caller gives details, such as a folder, where the tool's name says little of what runs. It is
    empty too if the terms list what a grant covers.
    """
    is_placed = request.ask.details or request.ask.workspace
    return repeated_calls.digest(request.ask) if is_placed and not request.terms.covers else ""


def covers(grant: Grant, step: Step, roster: Roster) -> bool:
    """Whether the grant approves this request by itself."""
    return bool(covering([grant], step, roster))


def covering(given: Sequence[Grant], step: Step, roster: Roster) -> list[Grant]:
    """The grants that together approve this request, each of its parts by one; or else none."""
    missing, used = _keys(step.request.terms.covers), []
    for grant in given:
        is_needed = not missing or missing & _keys(grant.covers)
        if is_needed and _holds(grant, step, roster):
            missing -= _keys(grant.covers)
            used.append(grant)
            if not missing:
                return used
    return []


def _keys(covers: Sequence[Cover]) -> set[str]:
    return {cover.key for cover in covers}


def _holds(grant: Grant, step: Step, roster: Roster) -> bool:
    request = step.request
    return (
        step.now < grant.until
        and request.status is Status.PENDING
        and _is_same_kind(grant, request)
        and not _obstacle(grant, request)
        and _is_named(request, grant.owner, roster)
    )


def _is_same_kind(grant: Grant, request: Request) -> bool:
    """Whether it is the same agent's call of the same tool, for the same person, place and rule."""
    terms = request.terms
    return (
        bool(grant.covers) == bool(terms.covers)
        and (bool(grant.covers) or grant.rule_hash == terms.rule_hash)  # A cover names its rule.
        and (terms.action, request.ask.kind, request.ask.tool) == ("ask", "approval", grant.tool)
        and (grant.thread, grant.requester) == (request.scope, request.requester)
        and not (grant.is_verified and request.requester in request.call.merely_named)
        and grant.call == only_call(request)
        and grant.agent in (None, request.origin.agent)
        and grant.identity in ("", request.ask.identity)
    )


def _needs_a_person(request: Request) -> bool:
    handled = request.routing.assignee or request.ruling.revision
    warned = request.ask.warning or request.overtaken_by or look_alike_in(request)
    return bool(warned or request.ruling.needs_fresh_look or handled)


def _obstacle(grant: Grant, request: Request) -> Cause | None:
    """What there is to a call of the grant's kind that its owner did not vouch for."""
    held, given = request.origin.held_since, grant.given_at
    caller = request.call.caller and request.call.caller.author
    if not set(request.origin.heard_from) <= {grant.requester, grant.owner, caller}:
        return Cause.OTHERS_TEXT
    if held and (not given or held < given):
        return Cause.WRITTEN_EARLIER
    if any(remark.at not in grant.remarks for remark in request.remarks):
        return Cause.SECOND_THOUGHTS
    return Cause.NEEDS_A_LOOK if _needs_a_person(request) else None


def why_not(given: Sequence[Grant], step: Step) -> Cause | None:
    """What keeps a grant for calls like this one from covering it."""
    request = step.request
    causes = (
        _obstacle(grant, request)
        for grant in given
        if step.now < grant.until and _is_same_kind(grant, request)
        if not grant.covers or _keys(grant.covers) & _keys(request.terms.covers)
    )
    return next(filter(None, causes), None)


def use(grant: Grant, step: Step, _: RequestAction, context: Context) -> Step:
    """Approve a request that was already waiting, if the grant covers it."""
    return opening.settle_by(step, grant) if covers(grant, step, context.roster) else step


def was_used_for(grant: Grant, request: Request) -> bool:
    """Whether the request is approved on this grant's word, and has not started."""
    named = request.decision.grant if request.decision else ""
    shares = named and _keys(grant.covers) & _keys(request.terms.covers)
    return bool(named == grant.id or shares) and request.status is Status.APPROVED


def _is_named(request: Request, user: str, roster: Roster) -> bool:
    """Whether they may answer by the rule itself, not through a rung or an admin."""
    try:
        return bool(votes.seat_of(request.routed(rung=0, added=(), assignee=None), user, roster))
    except LookupFailedError:
        return False
