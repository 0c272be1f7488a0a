"""Opening and ending a caller's quiet calls, which `store.records.quiet_calls` describes."""

from datetime import datetime
from typing import Any

from bot.requests import starting, totals, vetoes
from bot.requests.steps import add_step
from bot.rules import claims, execution
from bot.rules.opening import Evaluation, new_request
from bot.rules.recovery import catch_up
from bot.rules.step import Step
from bot.services import Services
from store.change import Change
from store.records.agent_tools import ROLES
from store.records.events import ALLOWED, AuditEvent
from store.records.facts import Roles
from store.records.losses import Loss
from store.records.outbox import Callback
from store.records.requests import Decision, Origin, Request, Run, Status
from store.snapshot import Snapshot


def allowed(id: str, evaluation: Evaluation, origin: Origin, now: datetime) -> Step:
    run = Run(status=Status.APPROVED, decision=Decision(how="rule", at=now))
    return Step.of(new_request(id, evaluation, origin, now).evolve(brief="", run=run), now)


async def add(
    services: Services, change: Change, found: Snapshot, step: Step, by: starting.ByCaller | None
) -> Request:
    """Put a new quiet call into a change, started if it has a claimant.

    `found` has the holds, of which none may be in force. It may be a guess.
    A resend knows the call again by its key, so the change needs no receipt.
    """
    change.writes, change.has_receipt = services.store.writes.confirmed, False
    step = await totals.count(services.store, change, step)
    if by:
        request = (await starting.add_start(services, change, found, step, by)).request
    else:
        change.expect(found.pause)
        vetoes.check(found, change)
        add_step(change, step)
        request = step.request
    change.events = [_event(request)]
    if request.origin.calls_back:
        change.push(Callback.of(request.caller, "request", request.id, step.now))
    return request


def _event(request: Request) -> AuditEvent:
    ask, roles, origin = request.ask, request.ask.roles, request.origin
    is_usual = ask.tool in ROLES and roles == Roles(**ROLES[ask.tool])  # The policy knows those.
    shown: dict[str, Any] = {
        "arguments": ask.arguments,
        "details": dict(ask.details),
        "words": origin.words,
        "workspace": ask.workspace and ask.workspace.model_dump(exclude_defaults=True),
    }
    details: dict[str, Any] = {
        "shown": {name: value for name, value in shown.items() if value or name == "arguments"},
        "roles": roles and not is_usual and roles.model_dump(mode="json", exclude_defaults=True),
        "key": origin.key,
        "rule": request.terms.rule,
        "policy": request.terms.policy,
        "caller": request.caller,
        **request.call.provenance(),
        "channel": request.place.channel,
        "requesters": list(request.requesters) if request.call.earlier else None,
        "claimed": request.status is Status.RUNNING,
        "masked": origin.had_secrets,
        "calls_back": origin.calls_back,
    }
    return AuditEvent(
        at=request.opened_at,
        event=ALLOWED,
        by=request.requester,
        request=request.id,
        tool=ask.tool,
        details={name: value for name, value in details.items() if value},
    )


def overdue(loss: Loss, step: Step) -> Step:
    """Do for a quiet call, when it is read, what a timer or a check does for other requests."""
    request = step.request
    if vetoes.is_unchecked(request, loss):
        return catch_up(step, Status.RUNNING)  # No card can tell whether it has started.
    if request.status is Status.APPROVED and request.is_past_deadline(step.now):
        return execution.miss_deadline(step)
    return claims.lapse(step)
