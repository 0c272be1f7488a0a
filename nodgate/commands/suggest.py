"""`nodgate suggest`: rules to paste for what people always approve. All else is a YAML comment."""

import gc
import json
import re
import statistics
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bot.audit.verifying import require_whole
from bot.policy.loader import load_policy
from bot.policy.model import Policy
from bot.policy.suggestions import LEAST, Advice, Suggestion, advise
from bot.queries.answered_calls import answered_calls
from bot.text.characters import visible
from nodgate.commands.audit import parse_instant
from nodgate.settings import load_settings
from store.database import Store


async def suggest(store: Store, *, file: Path | None, since: str, as_json: bool) -> None:
    policy = load_policy(load_settings(nodgate_policy=file).nodgate_policy)
    start = parse_instant("--since", since or "30d", store.clock())
    assert start
    await require_whole(store, None, None)  # A denial that is missing would go unchecked.
    gc.disable()  # It keeps all that it reads, and collecting would take a fifth of the time.
    advice = advise(policy, [one async for one in answered_calls(store, start)], start)
    if as_json:
        print(json.dumps({"since": start.isoformat(), **_described(advice)}, indent=2))
        return
    print(f"# From the approvals since {start:%Y-%m-%d %H:%M} UTC. Nothing was changed.")
    print(*as_lines(advice, policy), sep="\n")


def as_lines(advice: Advice, policy: Policy) -> Iterator[str]:
    if advice.suggestions:
        yield f"# Denied calls in the audit trail: {advice.denied:,}. These rules pass none."
    elif advice.never:
        yield "# No rule to suggest."
    else:
        yield f"# No rule to suggest. One needs {LEAST} approvals, and must pass no denied call."
    listed = re.search(r"(?m)^rules:.*\n(?:\s*#.*\n|\s*\n)*( *)- ", policy.text)
    indent = listed[1] if listed else "  "
    for one in advice.suggestions:
        above = one.draft.above
        place = "at the end of rules" if above == "defaults" else f"just above {above}"
        yield ""
        yield indent + _comment(f"{_saving(one)} Paste it {place}.")
        yield textwrap.indent(one.draft.as_yaml(), indent)
    notes = [
        f"Too fast to have been read: {one.rule}. Half of its {len(one.waits):,} approvals "
        f"took {statistics.median(one.waits):.1f}s or less."
        for one in advice.habits
        if one.is_too_fast
    ]
    notes += (
        f"Mostly expires: {one.rule}, {one.expired:,} times of {one.asked:,}."
        for one in advice.habits
        if one.mostly_expires
    )
    if advice.never:
        notes.append(
            f"Often approved, but never suggested: {', '.join(advice.never)}. Such a command may "
            "run or change anything, or its rule asks on purpose."
        )
    yield from ["", *map(_comment, notes)] if notes else []


def _saving(one: Suggestion) -> str:
    more = f", and {one.saves_with_others:,} more with the other rules here"
    return f"Asks that it would have saved: {one.saves:,}{more if one.saves_with_others else ''}."


def _comment(text: str) -> str:
    return f"# {visible(' '.join(text.split()))}"


def _described(advice: Advice) -> dict[str, Any]:
    return {
        "denied": advice.denied,
        "rules": [
            {
                "yaml": one.draft.as_yaml(),
                "above": one.draft.above,
                "saves": one.saves,
                "saves_with_others": one.saves_with_others,
            }
            for one in advice.suggestions
        ],
        "never_suggested": advice.never,
        "too_fast": [
            {
                "rule": one.rule,
                "approved": len(one.waits),
                "median_wait": statistics.median(one.waits),
            }
            for one in advice.habits
            if one.is_too_fast
        ],
        "mostly_expire": [
            {"rule": one.rule, "asked": one.asked, "expired": one.expired}
            for one in advice.habits
            if one.mostly_expires
        ],
    }
