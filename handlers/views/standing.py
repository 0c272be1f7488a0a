"""Where a request stands, in words."""

from bot.rules import escalation, waiting
from bot.text.characters import visible
from handlers.views.blocks import Piece, bold, fit
from store.records.causes import Cause
from store.records.requests import Request, Status

_HEADLINES = {
    Status.PENDING: "🕐 Waiting",
    Status.APPROVED: "⏳ Approved, not run yet",
    Status.RUNNING: "⏳ Running",
    Status.DONE: "✅ Done",
    Status.FAILED: "⚠️ Failed",
    Status.NOT_RUN: "⚪ Not run",
    Status.UNKNOWN: "❓ Outcome unknown",
    Status.DENIED: "🚫 Denied",
    Status.EXPIRED: "⌛ Expired",
    Status.CANCELLED: "⚪ Cancelled",
}


def headline(request: Request) -> str:
    if request.run.ran_anyway:
        return "🚨 Ran anyway"
    if request.ruling.cause is Cause.PREVIEW_FAILED:
        return _HEADLINES[Status.NOT_RUN]
    if request.status is Status.APPROVED and not request.has_agent:
        return "👍 Approved"
    if request.status is Status.DONE and request.ask.kind != "approval":
        return "✅ Answered"
    return _HEADLINES[request.status]


def status_line(request: Request) -> list[Piece]:
    """Who has it, or who decided and what came of it."""
    if request.status is Status.PENDING:
        return _waiting(request)
    if request.run.ran_anyway:
        return _ran_anyway(request)
    pieces: list[Piece] = [bold(headline(request)), *_decision(request)]
    if request.status is Status.EXPIRED and request.decision and request.decision.how != "timer":
        pieces.append(" Its caller did not claim it before the deadline, and no longer can.")
    elif request.run.marked_by:
        pieces += [" Marked so by ", (request.run.marked_by,), ", after an unknown outcome."]
    elif request.status is Status.FAILED:
        pieces.append(" The tool raised an error, and may have taken effect in part.")
    elif request.awaits_mark:
        pieces.append(" It may or may not have taken effect. An admin should check and mark it.")
    return pieces


def lasting_headline(request: Request) -> str:
    """Like `headline`, for a message that cannot be updated when the tool has run."""
    is_passing = request.status in (Status.APPROVED, Status.RUNNING)
    return "👍 Approved" if is_passing else headline(request)


def short_line(request: Request, *, lasting: bool = False) -> list[Piece]:
    """Like `status_line`, but no longer once it is decided, so that a row keeps its height."""
    if request.status is Status.PENDING:
        return _waiting(request)
    said = lasting_headline(request) if lasting else headline(request)
    if request.run.ran_anyway or not (request.decision and request.decision.by):
        return [bold(said)]
    by = " by " if _names_decision(request, lasting=lasting) else " · Approved by "
    return [bold(said), by, request.decision.by]


def _names_decision(request: Request, *, lasting: bool) -> bool:
    """Whether its headline is what people did, and not what became of the tool."""
    match request.status:
        case Status.APPROVED | Status.RUNNING if lasting:
            return True
        case Status.APPROVED:
            return not request.has_agent
        case Status.DONE:
            return request.ask.kind != "approval"
    return request.status in (Status.DENIED, Status.CANCELLED)


def next_step_line(request: Request) -> list[Piece]:
    """What happens next if nobody answers."""
    pieces: list[Piece] = []
    if at := escalation.next_rung_at(request):
        to_admins = escalation.rungs(request)[request.routing.rung].to == request.terms.admins
        pieces += ["Goes to the admins " if to_admins else "Escalates ", at, ". "]
    if request.deadline and waiting.is_cut_short(request):
        return [*pieces, "Its caller stops waiting ", request.deadline, ", and it expires then."]
    if request.deadline:
        return [*pieces, "Without a yes, it expires ", request.deadline, "."]
    return [*pieces, "It stays open until someone answers."]


def _waiting(request: Request) -> list[Piece]:
    pieces: list[Piece] = [bold(headline(request))]
    pieces += [" for ", request.routing.asked] if request.routing.asked else []
    if request.routing.not_yet_pinged:
        pieces.append(f" · {request.routing.not_yet_pinged:,} more may answer")
    if len(request.terms.stages) > 1:
        pieces.append(f" · stage {request.routing.stage + 1} of {len(request.terms.stages)}")
    if (quorum := request.current.quorum) > 1:
        pieces.append(f" · {quorum - request.votes_needed} of {quorum} approvals")
    if request.routing.rung:
        pieces.append(" · escalated")
    if request.routing.votes:
        pieces += [" · approved so far by ", tuple(vote.by for vote in request.routing.votes)]
    if request.routing.stranded:
        pieces.append(" · too few people can answer it")
    return pieces


def _ran_anyway(request: Request) -> list[Piece]:
    denial = [" It was denied", *_decision(request)] if request.status is Status.DENIED else []
    return [
        bold(headline(request)),
        " · Its caller ran it without a go-ahead. An admin should check what it did, and how the "
        "caller is set up.",
        *denial,
    ]


def _decision(request: Request) -> list[Piece]:
    decision = request.decision
    if decision is None or decision.how == "timer":
        return [" · Nobody decided in time, so it did not run."]
    refused = request.status in (Status.DENIED, Status.CANCELLED)
    did = " by "
    if not refused and request.ask.kind == "approval":
        did = " · Approved by "
    who: Piece = decision.by or fit(visible(decision.operator), 200)
    pieces: list[Piece]
    match decision.how:
        case "rule" if request.ruling.cause is Cause.PREVIEW_FAILED:
            return [f" · Nobody was asked. {fit(decision.reason, 700)}"]
        case "rule" if request.terms.action == "ask":  # A later policy's, which its reason names.
            pieces = [" by the policy."]
        case "rule" | "unasked":
            pieces = [f"{'' if refused else ' · Allowed'} by the policy ({request.terms.rule})."]
        case "grant":
            return [" · Approved in advance by ", who, f" ({decision.reason})."]
        case "override":
            pieces = [did, who, ", overriding the policy."]
        case _:
            pieces = [did, who, "."]
    for vote in request.routing.votes:
        if vote.seat != vote.by and not refused:
            pieces += [" ", (vote.by,), " stood in for ", (vote.seat,), "."]
    return [*pieces, f" Reason: {fit(decision.reason, 700)}" if decision.reason else ""]
