"""`nodgate explain --events`: what the policy would do with each of a coding agent's calls."""

import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bot.policy.describers.plain import plain_facts, plain_parts
from bot.policy.model import Policy
from bot.rules.execution import canonical_json
from nodgate.commands.agent_events import request_fields
from nodgate.commands.searched_files import look
from nodgate.commands.terminal import printable
from store.errors import NodgateError
from store.records.agent_tools import HOUSEKEEPING
from store.records.asks import Ask
from store.records.calls import Call
from store.records.terms import Terms


def print_events(policy: Policy, file: Path, setting: Call, *, as_json: bool) -> None:
    """Print a line for each event. Raises at the end if some were no events of a tool."""
    try:
        lines: Iterable[bytes] = sys.stdin.buffer if str(file) == "-" else file.open("rb")
    except OSError as error:
        raise NodgateError(f"Cannot read {file}: {error.strerror}.") from error
    faults = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found = judge_event(policy, json.loads(line), setting)
        except (ValueError, RecursionError):
            faults.append(number)
            found = {"action": "deny", "reason": "It is not a JSON object.", "grant": []}
        print(json.dumps(found) if as_json else printable(_in_words(found)))
    if faults:
        raise NodgateError(f"{file}:{faults[0]}: write each event as a JSON object on one line.")


def judge_event(policy: Policy, event: Any, setting: Call | None = None) -> dict[str, Any]:
    """Judge it as the bot would behind the hook. Its `action` is None if it is about no call.

    `setting` is a call that says who asks, where and when.
    """
    if not isinstance(event, dict):
        raise ValueError("not an object")
    if not (isinstance(event.get("tool_name"), str) and isinstance(event.get("tool_input"), dict)):
        return {"action": None, "reason": "It has no tool_name and tool_input.", "grant": []}
    if event["tool_name"] in HOUSEKEEPING and not policy.guards(event["tool_name"]):
        return {"action": "allow", "reason": f"{event['tool_name']} is housekeeping.", "grant": []}
    # This process's environment is not the one that the agent gave its hook.
    ask = Ask(**request_fields(event, environ={}))
    call = setting.evolve(ask=ask) if setting else Call(ask=ask, at=datetime.now(UTC))
    call, terms = decide_here(policy, call)
    covered = [cover.text for cover in terms.covers] or [
        f"{ask.tool} {canonical_json(ask.arguments)}"
    ]
    return {
        "tool": ask.tool,
        **terms.model_dump(mode="json", include={"action", "rule", "reason"}),
        "approvers": [list(stage.approvers) for stage in terms.stages],
        "grant": covered if terms.grant else [],
        "parts": plain_parts(terms),
        "facts": plain_facts(call),
    }


def decide_here(policy: Policy, call: Call) -> tuple[Call, Terms]:
    """The described call and its terms, with this machine's disk in the place of the hook's."""
    terms = policy.decide(call := policy.describe(call))
    if wanted := policy.to_look_for(call, terms):
        workspace = look(call.ask.model_dump(), wanted)["workspace"]
        return decide_here(policy, call.with_ask(workspace=workspace))
    return call, terms


def _in_words(found: dict[str, Any]) -> str:
    if "tool" not in found:
        return f"{found['action'] or '-':5}  {found['reason']}"
    facts = found["facts"]
    about = [part["text"] for part in found["parts"]] or facts["commands"]
    what = " ".join("; ".join(about or facts["writes"] or facts["reads"]).split())[:100]
    why = " ".join(dict.fromkeys(part["why"] for part in found["parts"]))
    return f"{found['action']:5}  {found['tool']} {what} ({found['rule']}) {why}".strip()
