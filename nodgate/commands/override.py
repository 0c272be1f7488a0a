"""An operator's decision. Access to Redis is the authority; the name is only a record."""

from typing import Literal

from bot.requests.steps import update_request
from bot.rules import admin
from bot.rules.step import Refusal, Step, refuse
from bot.text.redaction import scrub, secrets_of
from nodgate.commands.terminal import printable, user_at_host
from store.database import Store
from store.errors import NodgateError
from store.records.requests import Status
from store.text import clip, storable


async def decide(
    store: Store, *, id: str, verdict: Literal["approve", "deny", "cancel"], reason: str
) -> None:
    if not reason.strip():
        raise NodgateError("--reason is empty; say why, for the audit trail.")
    id, _, revision = id.partition(".")
    if revision and not revision.isdecimal():
        raise NodgateError(f"Write the revision as a number, like {id}.1.")
    operator = operator_name()

    def rule(step: Step) -> Step | Refusal:
        request = step.request
        why = clip(storable(scrub(reason, secrets_of(request))), 1000)
        if verdict == "cancel":
            return admin.cancel_as_admin(step, reason=why, operator=operator)
        # With no replica running, nothing has marked it expired.
        if request.status is Status.PENDING and request.is_past_deadline(step.now):
            return refuse("{it} has expired. Ask again if it is needed.", request)
        how = "nodgate override {id}.{revision} approve --reason …"
        unread = admin.check_read(request, revision, "`nodgate show {id}`", how)
        if verdict == "approve" and unread:
            return unread
        return admin.apply_override(
            step, approve=verdict == "approve", reason=why, operator=operator
        )

    result = await update_request(store, id, rule)
    if isinstance(result, Refusal):
        raise NodgateError(str(result.why))
    print(printable(str(result.said)))


def operator_name() -> str:
    return f"{user_at_host()} (operator)"
