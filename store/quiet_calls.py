"""From a quiet call's request to the little that is stored of it, and back."""

import json
from datetime import timedelta
from typing import Any

from store.records.base import FORMAT, Place
from store.records.calls import Call
from store.records.events import ERASED
from store.records.quiet_calls import QuietCall
from store.records.requests import Decision, Origin, Request, Routing, Ruling, Wait
from store.records.terms import Terms
from store.upgrades import upgrade


def key(id: str) -> str:
    return f"quiet:{id}"


def parse(text: str) -> QuietCall:
    stored_format, _, body = text.partition(" ")
    return QuietCall.model_validate(upgrade(stored_format, "quiet", json.loads(body))[1])


def encode(id: str, call: QuietCall, retention: timedelta) -> tuple[str, str, str, str, str]:
    """The command that stores it."""
    text = f"{FORMAT} {call.model_dump_json(exclude_defaults=True)}"
    kept = retention + (call.run.claim.until - call.at) if call.run.claim else retention
    return "SET", key(id), text, "PX", str(round(kept.total_seconds() * 1000))


def of(request: Request) -> QuietCall:
    run = request.run
    if run.decision and run.decision.how == "rule":
        run = run.evolve(decision=None)
    call = QuietCall(
        payload=parse(request.brief).payload if request.brief else "",
        at=request.opened_at,
        caller=request.caller,
        tool=request.ask.tool,
        digests=request.origin.digests,
        call_hash=request.origin.call_hash,
        run=run,
    )
    if not request.is_open:
        return call
    by_rule = request.wait.rule_deadline if request.wait else request.deadline
    return call.evolve(deadline=request.deadline, rule_deadline=by_rule)


def decode(id: str, text: str, payload: str | None) -> Request:
    """Without its payload, which may be erased or past retention, it has no arguments or people."""
    call, fields = parse(text), json.loads(payload or "{}")
    details: dict[str, Any] = fields.get("details", {}) | {"caller": call.caller}
    asked = Call.recorded(call.tool, call.at, fields.get("by"), details)
    is_cut_short = call.deadline != call.rule_deadline
    rule, policy = details.get("rule", ""), details.get("policy", "")
    return Request(
        id=id,
        brief=text,
        call=asked,
        origin=Origin(
            place=Place(channel=asked.channel),
            key=details.get("key", ""),
            digests=call.digests,
            call_hash=call.call_hash,
            had_secrets=details.get("masked", not payload or ERASED in fields),
            calls_back=details.get("calls_back", False),
        ),
        ruling=Ruling(terms=Terms(action="allow", quiet=True, rule=rule, policy=policy, admins=())),
        routing=Routing(stage_opened_at=call.at),
        run=call.run.evolve(decision=call.run.decision or Decision(how="rule", at=call.at)),
        opened_at=call.at,
        deadline=call.deadline,
        wait=Wait(rule_deadline=call.rule_deadline) if is_cut_short else None,
    )
