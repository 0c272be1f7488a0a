"""How often a coding agent would be asked.

Each line of the file has a `run`, a `cwd`, a `tool` and its `input`. Nothing in it is executed.
"""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from bot.policy.loader import load_policy, parse_policy
from bot.policy.model import Policy
from nodgate.commands.explain_events import judge_event

RECIPE = Path(__file__).parent.parent / "examples/coding/approvals.yaml"
READ_ONLY = "admins: ada@example.com\nrules: {run: read-only, action: allow}"
DISGUISED = (
    r"find . -de\lete",
    "find . {-delete,}",
    "uniq a b",
    "git diff --output=a",
    "git -c core.pager=x log",
    "rg --pre x a",
    "PAGER=x git log",
    "cat <<EOF\n`touch x`\nEOF",
    "echo ${a:-`touch x`}",
    "ls\n\\\ntouch x",
    "find . -del\\\nete",
    "find . >/dev/null -delete",
)
"""Each writes or runs something, and looks as if it only read."""


def _judge(policy: Policy, tool: str, given: dict[str, Any], cwd: str) -> dict[str, Any]:
    return judge_event(policy, {"tool_name": tool, "tool_input": given, "cwd": cwd})


def _read(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def passed(policy: Policy, calls: list[dict[str, Any]]) -> tuple[int, int]:
    """How many commands a rule allows, and how many more pass if each ask in a run is granted."""
    granted: dict[str, set[str]] = defaultdict(set)
    by_rule = by_grant = 0
    for call in calls:
        found = _judge(policy, call["tool"], call["input"], call["cwd"])
        covers, given = set(found["grant"]), granted[call["run"]]
        if call["tool"] == "Bash":
            by_rule += found["action"] == "allow"
            by_grant += bool(covers) and covers <= given
        given |= covers
    return by_rule, by_grant


async def shares(_workspace, file: Path | None):
    alone, recipe = parse_policy(READ_ONLY), load_policy(RECIPE)
    slipped = sum(
        any(
            _judge(policy, "Bash", {"command": command}, "/src/shop")["action"] == "allow"
            for policy in (alone, recipe)
        )
        for command in DISGUISED
    )
    yield "Disguised commands that pass", f"{slipped} of {len(DISGUISED)}"
    if not file:
        yield "Commands that pass", "not measured; give CALLS=FILE"
        return
    calls = _read(file)
    total, began = sum(call["tool"] == "Bash" for call in calls), time.process_time()
    by_rule, by_grant = passed(recipe, calls)
    each = (time.process_time() - began) / len(calls)
    for name, count in (
        ("read-only alone", passed(alone, calls)[0]),
        ("the recipe", by_rule),
        ("the recipe, if each first ask is granted", by_rule + by_grant),
    ):
        yield f"Commands that pass with {name}", f"{count / total:.1%} ({count} of {total})"
    yield "CPU time to look up, describe and judge a call", f"{each * 1000:.2f} ms"
