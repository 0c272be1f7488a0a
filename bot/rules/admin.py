"""What admins, and sometimes requesters, may do to a request besides voting."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from bot.rules import escalation, votes
from bot.rules.roster import Roster
from bot.rules.step import Context, Refusal, Step, note_on, refuse, too_late
from bot.text.redaction import scrub, secrets_of
from store.records.actions import RequestAction
from store.records.base import Place
from store.records.notes import Note
from store.records.outbox import PostCard, PostNote
from store.records.requests import Decision, Request, Status

ADMINS_ONLY = "Only an admin can do that."
_NO_NEED = " You no longer need to answer it."
_OWN_SAY = (
    " Since you brought it to yourself, your yes is an override: "
    "press “Approve with a reason…” on your copy or in your list."
)
_STRICT = (
    "The rule for {it} is strict, so only those whom it names can approve it. It can still be "
    "denied or cancelled. To remind them: $command escalate {id}"
)


def _check(
    request: Request, action: RequestAction, context: Context, *, own: bool
) -> Refusal | None:
    """`own` says whether an admin may do this to a request that they made."""
    if not context.is_admin(action.by):
        return refuse(ADMINS_ONLY, request)
    if request.status is not Status.PENDING:
        return too_late(request)
    if not own and action.by in request.requesters:
        return refuse("You asked for {it}, so another admin must do that.", request)
    if action.verb in ("escalate", "reassign") and not (
        request.current.reaches_admins or _only_chases(request, action)
    ):
        why, ways = escalation.why_closed(request), escalation.ways_left(request)
        return refuse(f"The rule for {{it}} {why}, so nobody else can be asked. {ways}", request)
    if action.whom in escalation.ineligible(request):
        text = "{who} asked for {it} or has already approved it, and would not count."
        return refuse(text, request, who=[action.whom])
    return None


def steering(request: Request, by: str) -> list[str]:
    """Which of an admin's commands this one could use on it."""
    is_open, is_own = request.current.reaches_admins, by in request.requesters
    may = {
        "escalate": is_open or request.current.strict,
        "reassign": is_open and not is_own,
        "override": not is_own,
    }
    return [verb for verb in may if may[verb] and request.status is Status.PENDING]


def _only_chases(request: Request, action: RequestAction) -> bool:
    return request.current.strict and action.verb == "escalate" and not action.whom


def _given_to(step: Step, whom: str, **staffing: Any) -> Step:
    others = tuple(who for who in step.request.routing.unreachable if who != whom)
    return step.route(unreachable=others, **staffing)


def _note_own_say(step: Step, before: Request, action: RequestAction, roster: Roster) -> Step:
    """Remember an admin who has just given themselves a say, by name, rung or delegation."""
    named = [
        who for who in before.routing.self_assigned_admins if who == action.by or who != action.whom
    ]
    had_a_say = votes.seat_of(before, action.by, roster)
    if not had_a_say and votes.seat_of(step.request, action.by, roster):
        named.append(action.by)
    return step.route(self_assigned_admins=named)


def escalate(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    """Go to the next rung that adds someone, or add one person. Under `strict`, only remind."""
    request = step.request
    if refusal := _check(request, action, context, own=action.whom is None):
        return refusal
    action = action.evolve(reason=scrub(action.reason, secrets_of(request)))
    if _only_chases(request, action):
        step = escalation.chase(step, context.roster, action.by)
        return _report(step, request, action, "{by} chased {it}, whose rule adds nobody.")
    if action.whom in request.routing.asked:
        return refuse("{who} already has {it}, so nothing changed.", request, who=[action.whom])
    if action.whom:
        step = _given_to(step, action.whom, added=(*request.routing.added, action.whom))
        step = step.audit(
            "escalated", action.by, to=[action.whom], cause="an admin", reason=action.reason
        )
        step = escalation.notify_approvers(step, context.roster, "escalated")
        text = "{by} escalated {it} to {whom}." + _absence(action.whom, context.roster)
    elif request.routing.rung >= len(escalation.rungs(request)):
        text = "{it} is at the top of its ladder. To add a person: $command escalate {id} @someone"
        return refuse(text, request)
    else:
        text = "{by} escalated {it} to the top of its ladder, which adds nobody."
        while step.request.routing.rung < len(escalation.rungs(request)):
            step = escalation.climb(step, cause="an admin", by=action.by)
            step = escalation.notify_approvers(step, context.roster, "escalated")
            if set(step.request.routing.asked) - set(request.routing.asked):
                text = "{by} escalated {it}."
                break
    step = _note_own_say(step, request, action, context.roster)
    return _report(step, request, action, text)


def reassign(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    """Give the stage to one person, and start its ladder again."""
    request = step.request
    if refusal := _check(request, action, context, own=False):
        return refusal
    action = action.evolve(reason=scrub(action.reason, secrets_of(request)))
    if not action.whom:
        return refuse("Name the person who should answer {it}.", request)
    stage = request.current
    if request.routing.asked == stage.approvers == (action.whom,) and not (
        stage.silent or request.routing.rung
    ):
        text = "{who} alone already has {it}, so nothing changed."
        return refuse(text, request, who=[action.whom])
    step = _given_to(step, action.whom, assignee=action.whom, added=())
    step = step.audit("reassigned", action.by, to=action.whom, reason=action.reason)
    step = escalation.open_stage(step, context.roster, request.routing.stage)
    had_it = request.routing.asked  # Their cards are kept true, so they need no second.
    entries = (e for e in step.entries if not (isinstance(e, PostCard) and e.reader in had_it))
    step = replace(step, entries=tuple(entries))
    step = _note_own_say(step, request, action, context.roster)
    text = "{by} reassigned {it} to {whom}"
    text += ", who had it already." if action.whom in request.routing.asked else "."
    return _report(step, request, action, text + _absence(action.whom, context.roster))


def _absence(whom: str, roster: Roster) -> str:
    return "" if roster.delegate_chain(whom) == [whom] else " {whom} is away."


def _report(step: Step, before: Request, action: RequestAction, text: str) -> Step:
    """Tell the admin and the thread where it really went, and tell whoever lost it."""
    holders, whom = step.request.routing.asked, [action.whom] if action.whom else []
    if not holders:
        text += " Nobody can answer it now."
    elif list(holders) != whom:
        text += " It is now with {holders}."
    told = note_on(before, text, by=[action.by], whom=whom, holders=holders)
    losers = [who for who in before.routing.asked if who not in (*holders, action.by)]
    step = _tell(step, losers, _with(told, _NO_NEED, action.reason))
    is_own_say = action.by in step.request.routing.self_assigned_admins
    how = _OWN_SAY if is_own_say and before.ask.kind == "approval" else ""
    step = step.announce(_with(told, "", action.reason))
    return step.tell_actor(_with(told, how, action.reason))


def _with(told: Note, more: str, reason: str) -> Note:
    template = told.template + more + (" Reason: {reason}" if reason else "")
    return told.evolve(template=template, texts=told.texts | {"reason": reason})


def _tell(step: Step, people: Iterable[str], told: Note) -> Step:
    return step.enqueue(*(PostNote(to=Place(channel=who), note=told) for who in people))


def _tell_holders(step: Step, before: Request, did: str) -> Step:
    """Tell those who held it or had approved it what an admin did. An updated card pings nobody."""
    decision, asked = cast(Decision, step.request.decision), before.routing.asked
    told = note_on(before, f"{{who}} {did} {{it}}.", who=decision.by or decision.operator)
    voters = {vote.by for vote in before.routing.votes} - {*decision.by, *asked}
    holders = (who for who in asked if who not in decision.by)
    step = _tell(step, sorted(voters), _with(told, "", decision.reason))
    return _tell(step, holders, _with(told, _NO_NEED, decision.reason))


def cancel(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    request = step.request
    if action.by not in request.requesters and not context.is_admin(action.by):
        return refuse("Only the person who asked for {id}, or an admin, can cancel it.", request)
    apply = apply_cancel if action.by in request.requesters else cancel_as_admin
    return apply(step, action.by, reason=action.reason)


def cancel_as_admin(step: Step, *by: str, reason: str = "", operator: str = "") -> Step | Refusal:
    done = apply_cancel(step, *by, reason=reason, operator=operator)
    return done if isinstance(done, Refusal) else _tell_holders(done, step.request, "cancelled")


def apply_cancel(step: Step, *by: str, reason: str = "", operator: str = "") -> Step | Refusal:
    """Cancel, for someone whose right to do so is established."""
    request = step.request
    if request.status is Status.RUNNING:
        return refuse("{it} has started, and cannot be cancelled.", request)
    if not request.is_open:
        return too_late(request)
    step = step.settle(Status.CANCELLED, "cancel", *by, reason=reason, operator=operator)
    return step.tell_actor(note_on(request, "{it} is cancelled."))


def override(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    if refusal := _check(step.request, action, context, own=False):
        return refusal
    approve = action.verb == "override_approve"
    how = "$command override {id}.{revision} approve REASON"
    if approve and (unread := check_read(step.request, action.seen, "$command show {id}", how)):
        return unread
    return apply_override(step, action.by, approve=approve, reason=action.reason)


def revision_of(request: Request) -> int:
    return request.ruling.revision + request.remark_count


def check_read(request: Request, named: str | None, to_read: str, to_go_on: str) -> Refusal | None:
    """Refuse an override that does not name the revision, once there was an edit or a remark."""
    revision = revision_of(request)
    if int(named or 0) == revision:
        return None
    what = "An approver has edited this to {it}." if request.ruling.revision else ""
    what += " Its requester has written since asking for {it}." if request.remarks else ""
    what += " A newer run than {it} was approved." if request.overtaken_by else ""
    text = f"{what} Read it with {to_read}, and if you approve it as it now is: {to_go_on}"
    return refuse(text.lstrip(), request, revision=revision)


def apply_override(
    step: Step, *by: str, approve: bool, reason: str, operator: str = ""
) -> Step | Refusal:
    """Override, for someone whose right to do so is established."""
    request, reason = step.request, scrub(reason.strip(), secrets_of(step.request))
    if request.status is not Status.PENDING:
        return too_late(request)
    if approve and request.terms.is_strict:
        return refuse(_STRICT, request)
    if not reason:
        return refuse("An override needs a reason.", request)
    if approve and request.ask.kind != "approval":
        return refuse("{it} needs an answer, not an approval. You can deny it.", request)
    status = Status.APPROVED if approve else Status.DENIED
    text = "{who} overrode the policy and {did} {it}. Reason: {reason}"
    told = note_on(request, text, who=by or operator, did=status, reason=reason)
    step = step.settle(status, "override", *by, reason=reason, operator=operator)
    step = _tell_holders(step, request, f"overrode the policy and {status}")
    return step.announce(told).tell_actor(told)


def mark(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    """Say how an unknown outcome ended. Nothing runs."""
    request = step.request
    if not context.is_admin(action.by):
        return refuse(ADMINS_ONLY, request)
    if request.status is not Status.UNKNOWN:
        text = "Only an unknown outcome can be marked, and {it} is {status}."
        return refuse(text, request, status=request.status.replace("_", " "))
    status = Status.DONE if action.verb == "mark_done" else Status.FAILED
    told = note_on(request, "{by} marked {it} as {status}.", by=[action.by], status=status)
    step = step.set_run(status=status, marked_by=action.by, cause=None, detail="")
    step = step.route(recheck_at=None)
    return step.audit("marked", action.by, status=status.value).announce(told).tell_actor(told)
