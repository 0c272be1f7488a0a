"""The names that a condition can read, and where in the call each comes from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bot.policy.describers.plain import plain_facts
from store.records.calls import JOB, Call


@dataclass(frozen=True)
class Variable:
    kind: Literal["text", "number", "boolean", "timestamp", "list", "map"]
    """Start-up refuses to compare it with a literal of another kind."""
    read: Callable[[Call], object]
    """Gives JSON values or an aware datetime. Only a condition that uses the name calls it."""


def plain_job(call: Call) -> dict[str, str]:
    return dict.fromkeys(JOB, "") | (call.caller.job if call.caller else {})


VARIABLES = {
    "args": Variable("map", lambda call: call.arguments),
    "tool": Variable("text", lambda call: call.tool),
    "requester": Variable("text", lambda call: call.requester or ""),
    "requesters": Variable("list", lambda call: list(call.requesters)),
    "caller": Variable("text", lambda call: call.caller.listed_as if call.caller else ""),
    "job": Variable("map", plain_job),
    "channel": Variable("text", lambda call: call.channel),
    "now": Variable("timestamp", lambda call: call.at),
    "facts": Variable("map", plain_facts),
}
