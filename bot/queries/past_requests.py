"""Gathering past calls for a replay, from the audit trail and the stored requests."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from bot.audit.summary import DECISIONS, as_approval
from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from bot.policy.model import Policy
from bot.policy.replay import PastRequest
from bot.upgrades import hashes_in_trail
from store import audit
from store.database import Store
from store.records.calls import Call
from store.records.causes import UNSURE, Cause
from store.records.events import ALLOWED, OPENED, AuditEvent
from store.records.policies import POLICY_VERSIONS, PolicyVersion
from store.records.quiet_calls import is_quiet_id
from store.records.requests import BY_HAND, Request, Ruling, Status
from store.records.terms import RuleAction

_PAGE = 200
Policies = dict[str, Policy]
"""Those that have been in force, by each hash under which the trail may know them."""


async def past_requests(store: Store, since: datetime) -> AsyncIterator[PastRequest]:
    """Yield the calls opened since then. Questions, and calls that no rule judged, are left out."""
    policies = await stored_policies(store)
    unsettled: dict[str, list[AuditEvent]] = {}
    ready: list[list[AuditEvent]] = []
    async for _, event in audit.entries(store, since=since):
        id = event.request or ""
        if event.event == ALLOWED:
            ready.append([event, as_approval(event)])
        elif event.event == OPENED:
            unsettled[id] = [event]
        elif id in unsettled and event.event == "request.edited":
            unsettled[id].append(event)
        elif id in unsettled and event.event in DECISIONS:
            ready.append([*unsettled.pop(id), event])
        if len(ready) == _PAGE:
            for past in await _assemble(store, ready, policies):
                yield past
            ready = []
    ready += unsettled.values()
    for start in range(0, len(ready), _PAGE):
        for past in await _assemble(store, ready[start : start + _PAGE], policies):
            yield past


async def unrun_since(store: Store, since: datetime) -> dict[str, datetime]:
    """When it became certain of each request that its tool had not run, as for a total."""
    return {
        event.request or "": event.at
        async for _, event in audit.entries(store, since=since)
        if (event.event == "request.not_run" and event.details.get("cause") not in UNSURE)
        or (event.event == "request.cancelled" and event.thread)
    }


async def stored_policies(store: Store) -> Policies:
    policies: Policies = {}
    async for version in store.scan(PolicyVersion, POLICY_VERSIONS):
        with suppress(PolicyError):  # A later release may refuse what an earlier one took.
            policy = replace(parse_policy(version.text, checked=False), hash=version.hash)
            policies |= dict.fromkeys(hashes_in_trail(version), policy)
    return policies


async def _assemble(
    store: Store, histories: list[list[AuditEvent]], policies: Policies
) -> list[PastRequest]:
    ids = [events[0].request or "" for events in histories]
    requests = await store.get_many(Request, (id for id in ids if not is_quiet_id(id)))
    stored = {(one.id, one.opened_at): one for one in requests}
    found = [
        past_of(events, stored.get((id, events[0].at)), policies)
        for id, events in zip(ids, histories, strict=True)
    ]
    return [past for past in found if past]


def past_of(
    events: list[AuditEvent], request: Request | None, policies: Policies
) -> PastRequest | None:
    opened, settled = events[0], events[-1] if events[-1].event in DECISIONS else None
    call: dict[str, Any] = events[-2 if settled else -1].details
    decision: dict[str, Any] = settled.details if settled else {}
    outcome = settled.event.removeprefix("request.") if settled else Status.PENDING.value
    rule, policy = call.get("rule", ""), call.get("policy", "")
    kind = request.ask.kind if request else call.get("kind", "approval")
    if kind != "approval" or decision.get("how") == "unasked":
        return None
    recorded = Call.recorded(opened.tool or "", opened.at, opened.by, call)
    is_counted = outcome == Status.APPROVED and decision.get("how") != "override"
    then = policies.get(policy)
    asking = {one.asking.rule: one.asking for one in (*then.rules, then.defaults)} if then else {}
    return PastRequest(
        id=opened.request or "",
        call=request.call.evolve(at=opened.at) if request else recorded,
        shown=request.shown if request else recorded.arguments,
        is_retired=request is None or bool(request.origin.digests),
        policy=then.hash if then else policy,
        rule=rule,
        action=_stored_action(request.ruling) if request else _recorded_action(outcome, decision),
        terms=request.terms if request else asking.get(rule),
        outcome=outcome,
        denied_by_people=outcome == Status.DENIED and decision.get("how") in BY_HAND,
        approved_at=settled.at if settled and is_counted else None,
    )


def _stored_action(ruling: Ruling) -> RuleAction:
    return "ask" if ruling.cause is Cause.PREVIEW_FAILED else ruling.terms.action


def _recorded_action(outcome: str, decision: dict[str, Any]) -> RuleAction:
    at_once = decision.get("how") == "rule" and not decision.get("waited")
    if not at_once or decision.get("cause") == Cause.PREVIEW_FAILED:
        return "ask"
    return "allow" if outcome == Status.APPROVED else "deny"
