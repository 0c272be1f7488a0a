"""`nodgate replay`: the past requests that a new policy would have treated differently."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

from bot.audit.summary import text_of
from bot.audit.verifying import BrokenTrailError, require_whole
from bot.policy.loader import load_policy
from bot.policy.model import Policy
from bot.policy.replay import NotJudgedError, PastRequest, PastTotals, drops, replay
from bot.queries.past_requests import past_requests, stored_policies, unrun_since
from bot.text.charges import why_over
from bot.text.redaction import mask
from nodgate import logs
from nodgate.commands.audit import parse_instant
from nodgate.commands.terminal import print_table, printable
from nodgate.server import startup
from nodgate.settings import Settings
from store import audit
from store.database import Store
from store.records.events import OPENINGS
from store.records.terms import Terms
from store.text import clip

KINDS = {
    "denied_now_allowed": "denied by people, and would now run unasked",
    "now_allowed": "would now run unasked",
    "now_denied": "would now be denied",
    "now_asked": "would now be asked about",
    "other_deciders": "would be decided by other people, or by another number",
}
"""The kinds of difference, the gravest first."""
Report = dict[str, Any]


def print_replay(settings: Settings, since: str, *, as_json: bool) -> None:
    logs.configure("error")
    report = asyncio.run(build_report(settings, load_policy(settings.nodgate_policy), since))
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        print_report(report)
    if report["damage"]:
        raise BrokenTrailError(report["damage"])


async def build_report(settings: Settings, policy: Policy, since: str) -> Report:
    different, not_judged, same = [], [], 0
    async with startup.open_existing_store(settings) as store:
        start = parse_instant("--since", since or "30d", store.clock())
        assert start
        dropped = await _of_dropped_tools(store, policy, start)
        # What came a window earlier fills the totals.
        windows = [limit.per for rule in policy.rules for limit in rule.limits]
        first = start - max(windows, default=timedelta())
        totals = PastTotals(await unrun_since(store, first) if windows else {})
        async for past in _in_order(past_requests(store, first), policy):
            used, is_dropped = totals.at(past.call.at), (past.id, past.call.at) in dropped
            try:
                terms, changes = replay(past, policy, used, is_dropped=is_dropped)
            except NotJudgedError as error:
                if past.call.at >= start:
                    not_judged.append({"id": past.id, "tool": past.call.tool, "why": str(error)})
                continue
            totals.count(past, terms)
            if past.call.at < start:
                continue
            if changes:
                different.append(_difference(past, terms, changes))
            else:
                same += 1
        damage = None
        try:
            await require_whole(store, start, None)
        except BrokenTrailError as error:
            damage = str(error)
    different.sort(key=lambda row: (list(KINDS).index(row["kind"]), row["at"]))
    counts = Counter(row["kind"] for row in different)
    return {
        "policy": policy.hash,
        "since": start.isoformat(),
        "requests": same + len(different) + len(not_judged),
        "summary": {kind: counts[kind] for kind in KINDS} | {"same": same},
        "different": different,
        "not_judged": not_judged,
        "damage": damage,
    }


async def _in_order(
    found: AsyncIterator[PastRequest], policy: Policy
) -> AsyncIterator[PastRequest]:
    """Those under a limit come last, by the time of their calls. Only they must be held for it."""
    limited = []
    async for past in found:
        if policy.has_limits(past.call.tool):
            limited.append(past)
        else:
            yield past
    for past in sorted(limited, key=lambda one: one.call.at):
        yield past


async def _of_dropped_tools(
    store: Store, policy: Policy, since: datetime
) -> set[tuple[str, datetime]]:
    """Find the API callers' requests for tools that have left `api_tools`, by ID and opening."""
    stored = await stored_policies(store)
    wider = {hash: old for hash, old in stored.items() if {*old.api_tools} - {*policy.api_tools}}
    if not wider:
        return set()
    return {
        (event.request or "", event.at)
        async for _, event in audit.entries(store, since=since)
        if event.event in OPENINGS
        and not event.thread  # What has a thread is the agent's own call.
        and (then := wider.get(text_of(event, "policy")))
        and drops(then, policy, event.tool or "")
    }


def _difference(past: PastRequest, terms: Terms, changes: list[str]) -> dict[str, Any]:
    kind = {"allow": "now_allowed", "deny": "now_denied", "ask": "now_asked"}[terms.action]
    if terms.action == past.action:
        kind = "other_deciders"
    elif terms.action == "allow" and past.denied_by_people:
        kind = "denied_now_allowed"
    reason = terms.reason or " ".join(map(why_over, terms.over))
    return {
        "id": past.id,
        "at": past.call.at.isoformat(),
        "kind": kind,
        "tool": past.call.tool,
        "arguments": mask(past.shown, terms.redact)[0],
        "requester": past.call.requester,
        "outcome": past.outcome,
        "was": {"action": past.action, "rule": past.rule},
        "now": {"action": terms.action, "rule": terms.rule, "reason": reason},
        "changes": changes,
    }


def print_report(report: Report) -> None:
    different, not_judged = report["different"], report["not_judged"]
    print(
        f"Requests since {report['since'][:16].replace('T', ' ')} UTC: {report['requests']}. "
        f"Treated differently: {len(different)}. Not judged: {len(not_judged)}."
    )
    for kind, meaning in KINDS.items():
        if rows := [_row(row) for row in different if row["kind"] == kind]:
            print(f"\n{len(rows)} {meaning}\n")
            print_table(("ID", "OPENED", "CALL", "OUTCOME", "NEW RULE", "CHANGE"), rows)
    by_cause = defaultdict(list)
    for row in not_judged:
        by_cause[row["why"]].append(row["id"])
    for why, ids in by_cause.items():
        more = f" and {len(ids) - 10} more; --json lists all" if ids[10:] else ""
        print(printable(f"Not judged, since {why}: {', '.join(ids[:10])}{more}."))


def _row(row: dict[str, Any]) -> tuple[str, ...]:
    call = clip(f"{row['tool']} {json.dumps(row['arguments'], ensure_ascii=False)}", 80)
    change = f"{'; '.join(row['changes'])}. {row['now']['reason']}".strip()
    return row["id"], row["at"][:10], call, row["outcome"], row["now"]["rule"], change
