"""Opening and ending a caller's quiet calls, which `store.records.quiet_calls` describes."""

from dataclasses import dataclass
from typing import Any

from bot.requests import starting, totals, vetoes
from bot.requests.submissions import Submission
from bot.rules import claims, execution, opening
from bot.rules.recovery import catch_up
from bot.rules.step import Step
from bot.services import Services
from bot.text.abridging import abridged
from bot.text.redaction import mask, named_values
from store.change import Change
from store.records.asks import Arguments
from store.records.calls import Call
from store.records.events import ALLOWED, AuditEvent
from store.records.facts import USUAL_ROLES
from store.records.losses import Loss
from store.records.outbox import Callback
from store.records.quiet_calls import QuietCall, quiet_id
from store.records.requests import Run, Status
from store.records.terms import Terms
from store.snapshot import Snapshot
from store.text import clip

QUIET_ROOM, CARD_ROOM = 300, 20_000
"""Bytes that are kept of a quiet call's arguments, and of those that are too large for a card."""


@dataclass(frozen=True)
class Allowed:
    """A call that a rule allows, and that is quiet or too large for a card."""

    call: Call
    terms: Terms
    kept: dict[str, Any]
    """The fields of its ask that may be long, masked and abridged."""
    words: str
    secrets: tuple[str, ...]
    digests: str

    @classmethod
    def of(cls, given: Submission, call: Call, terms: Terms, secret: bytes) -> "Allowed":
        ask, room = call.ask, QUIET_ROOM if terms.quiet else CARD_ROOM
        arguments, secrets = mask(ask.arguments, terms.redact)
        kept = {"arguments": abridged(arguments, room)}
        if ask.details:
            beside = named_values(ask.arguments, terms.redact)
            details, more = mask({**ask.details}, terms.redact, beside=beside)
            kept["details"], secrets = abridged(details, room // 2), secrets + more
        if where := ask.workspace:
            told = {"folder": where.folder, "home": where.home, "branch": where.branch}
            told["root"] = "" if where.root == where.folder else where.root
            kept["workspace"] = abridged(_present(told), room)
        words = clip(given.words(secrets), room // 3)
        return cls(call, terms, kept, words, secrets, given.digests(secret))


async def add(
    services: Services, change: Change, found: Snapshot, given: Submission, allowed: Allowed
) -> tuple[str, QuietCall]:
    """Put a new quiet call into a change, started if it has a claimant. Returns it with its ID.

    `found` has the holds, of which none may be in force. It may be a guess.
    A resend knows the call again by its key, so the change needs no receipt.
    """
    store, terms, ticket = services.store, allowed.terms, given.ticket()
    id, deadline, by_rule = quiet_id(ticket.id), None, None
    change.writes, change.has_receipt = store.writes.confirmed, False
    change.expect(ticket)
    counted = await totals.add(store, change, id, terms.charges) if terms.charges else []
    if given.claim:
        run = await starting.start_as_ruled(services, change, found, given.claim, counted)
    else:
        change.expect(found.pause)
        vetoes.check(found, change)
        run = Run(status=Status.APPROVED, counted=counted)
        by_rule = opening.expiry(terms, found.now)
        ends = by_rule, given.timeout and found.now + given.timeout
        deadline = min(filter(None, ends), default=None)
    call = QuietCall(
        at=found.now,
        caller=given.caller.name,
        tool=given.ask.tool,
        digests=allowed.digests,
        call_hash=given.call_hash,
        deadline=deadline,
        rule_deadline=by_rule,
        run=run,
    )
    change.quiet_id, change.quiet_call = id, call
    change.events.append(_event(id, given, allowed, found))
    if given.calls_back:
        change.push(Callback.of(given.caller.name, "request", id, found.now))
    return id, call


def _event(id: str, given: Submission, allowed: Allowed, found: Snapshot) -> AuditEvent:
    call, tool, roles = allowed.call, given.ask.tool, given.ask.roles
    is_unusual = roles and roles != USUAL_ROLES.get(tool)  # The policy knows the usual ones.
    details = {
        "shown": {"arguments": {}} | _present(allowed.kept | {"words": allowed.words}),
        "roles": roles and is_unusual and roles.model_dump(mode="json", exclude_defaults=True),
        "key": given.key,
        "rule": allowed.terms.rule,
        "policy": allowed.terms.policy,
        "caller": given.caller.name,
        **call.provenance(),
        "channel": call.channel,
        "requesters": call.earlier and list(call.requesters),
        "claimed": bool(given.claim),
        "masked": bool(allowed.secrets),
        "calls_back": given.calls_back,
    }
    by = call.requester
    return AuditEvent(
        at=found.now, event=ALLOWED, by=by, request=id, tool=tool, details=_present(details)
    )


def _present(fields: dict[str, Any]) -> Arguments:
    return {name: value for name, value in fields.items() if value}


def overdue(loss: Loss, step: Step) -> Step:
    """Do for a quiet call, when it is read, what a timer or a check does for other requests."""
    request = step.request
    if vetoes.is_unchecked(request, loss):
        return catch_up(step, Status.RUNNING)  # No card can tell whether it has started.
    if request.status is Status.APPROVED and request.is_past_deadline(step.now):
        return execution.miss_deadline(step)
    return claims.lapse(step)
