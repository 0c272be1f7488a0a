"""What the runner, and through it the model, is told of a settled request."""

import json

from bot.runner import Answer
from bot.text.causes import outcome_of
from store.records.causes import Cause
from store.records.requests import STARTED, Request, Status

NOT_APPROVED = "This call was not approved, and did not run."


def answer_to(request: Request) -> Answer:
    """What the runner is told. Whether an approved call then runs is up to the journal."""
    if request.status is not Status.APPROVED and request.status not in STARTED:
        return Answer(request.ask, approved=False, message=for_the_model(request))
    message = ""
    if request.ruling.edit:
        arguments = json.dumps(request.shown, ensure_ascii=False)
        message = (
            f"An approver edited this call before approving it. Its arguments were: {arguments}"
        )
    return Answer(
        request.ask, True, message, edited=bool(request.ruling.edit), reply=request.run.reply
    )


def for_the_model(request: Request) -> str:
    """Stands in for the result of a call that has none."""
    decision = request.decision
    reason = decision.reason if decision else ""
    match request.status:
        case Status.DENIED if decision and decision.how == "unasked":
            return f"The call did not run. {reason}"
        case Status.DENIED if request.ruling.cause is Cause.PREVIEW_FAILED:
            return f"Nobody was asked, and the call did not run. {reason}"
        case Status.DENIED:
            who = "The policy" if decision and decision.how == "rule" else "An approver"
            return f"{who} denied this call, so it did not run." + (reason and f" Reason: {reason}")
        case Status.EXPIRED:
            return "The request expired because nobody answered in time, so the call did not run."
        case Status.CANCELLED:
            why = reason if decision and decision.operator else ""
            return f"The request was cancelled, so the call did not run. {why}".strip()
        case Status.NOT_RUN:
            return f"The call was approved but did not run. {outcome_of(request)}"
        case Status.DONE | Status.FAILED:
            return f"The call's result was lost. An admin checked, and marked it {request.status}."
        case Status.UNKNOWN:
            return (
                "The outcome is unknown: the call may or may not have taken effect. "
                "Do not repeat it. An admin has been asked to check."
            )
    return NOT_APPROVED
