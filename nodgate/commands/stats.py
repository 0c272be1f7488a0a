"""`nodgate stats`: the figures of a period, as tables or JSON."""

import json
from typing import Any

from bot.queries import stats
from bot.queries.figures import ASKED, UNASKED, Figures, Group, read_span
from bot.queries.past_requests import stored_policies
from bot.requests import policy_versions
from handlers.views import charts
from handlers.views import stats_page as views
from nodgate.commands.names import look_up, with_name
from nodgate.commands.terminal import print_table
from store.database import Store
from store.records.tallies import Outcome

_OUTCOMES = (*ASKED, *UNASKED)
_VOTES: tuple[Outcome, ...] = ("approved", "denied")


async def print_stats(store: Store, *, period: str, as_json: bool) -> None:
    span = read_span(period, now=store.clock())
    in_force = (await policy_versions.load_state(store)).in_force.partition("-")[0]
    found = await stats.gather(store, (await stored_policies(store)).get(in_force), *span)
    names = await look_up(store, found.approvers, {})
    if as_json:
        print(json.dumps(_described(found, names), indent=2))
        return
    until = f" until {found.until:%Y-%m-%d %H:%M}" if found.until else ""
    print(f"Figures from {found.since:%Y-%m-%d %H:%M}{until} UTC")
    print(*views.in_sentences(found.total), "", sep="\n")
    for chart in views.chart(found):
        print(chart["title"], charts.as_text(chart), "", sep="\n")
    _print_groups("Tool", found.tools, _OUTCOMES)
    _print_groups("Rule", {n or views.NO_RULE: one for n, one in found.rules.items()}, _OUTCOMES)
    approvers = {with_name(id, names): one for id, one in found.approvers.items()}
    _print_groups("Approver", approvers, _VOTES)
    if found.limits:
        print_table(("Rule", "Limit now"), [(one.rule, views.meter(one)) for one in found.limits])


def _print_groups(title: str, groups: dict[str, Group], outcomes: tuple[Outcome, ...]) -> None:
    """Outcomes that none of them has are left out."""
    shown = [one for one in outcomes if any(group.counts[one] for group in groups.values())]
    rows = [
        (
            name,
            *(f"{group.counts[outcome]:,}" for outcome in shown),
            *map(views.wait_in_words, (group.median_wait, group.slowest_wait)),
        )
        for name, group in groups.items()
    ]
    if rows:
        print_table((title, *map(str.capitalize, shown), "Median wait", "Slowest"), rows)


def _described(found: Figures, names: dict[str, str]) -> dict[str, Any]:
    return {
        "since": found.since.isoformat(),
        "until": found.until.isoformat() if found.until else None,
        **_numbers(found.total),
        "steps": [{"since": at.isoformat(), **_numbers(one)} for at, one in found.steps.items()],
        "tools": [{"tool": name, **_numbers(one)} for name, one in found.tools.items()],
        "rules": [{"rule": name, **_numbers(one)} for name, one in found.rules.items()],
        "approvers": [
            {"id": id, "name": names.get(id), **_numbers(one, _VOTES)}
            for id, one in found.approvers.items()
        ],
        "limits": [
            {
                "rule": one.rule,
                "sum": one.sum or None,
                "by": one.by or None,
                "per": one.per.total_seconds(),
                "max": float(one.most),
                "used": None if one.used is None else float(one.used),
            }
            for one in found.limits
        ],
    }


def _numbers(group: Group, outcomes: tuple[Outcome, ...] = _OUTCOMES) -> dict[str, Any]:
    asked = {"asked": group.asked} if outcomes == _OUTCOMES else {}
    waits = {"median_wait": group.median_wait, "slowest_wait": group.slowest_wait}
    return {**asked, **{outcome: group.counts[outcome] for outcome in outcomes}, **waits}
