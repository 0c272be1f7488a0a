"""What the API takes and gives, as plain dictionaries."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypedDict

Json = dict[str, Any]
WAITING = ("pending", "paused")
CLAIMED = ("running", "done", "failed", "unknown")


class Options(TypedDict, total=False):
    """Where a card goes, and what it says besides the call."""

    channel: str | None
    requester: str | None
    session: str | None
    purpose: str | None
    link: str | None
    details: Mapping[str, str] | None
    attachments: Mapping[str, str | bytes | PathLike[str]] | None
    """By name: a text, the bytes of a text file, or its path."""
    receipt: bool | None
    """Get one even for a quiet call."""


class Decision(TypedDict):
    how: str
    at: str
    by: list[str]
    operator: str
    reason: str


class Request(TypedDict):
    id: str
    key: str | None
    status: str
    tool: str
    arguments: Json
    channel: str
    requester: str | None
    rule: str
    opened_at: str
    expires_at: str | None
    waiting_for: list[str]
    decision: Decision | None
    outcome: str
    ran_anyway: bool
    needs_report: bool
    claimed: bool
    receipt: str | None
    names: dict[str, str]


def describe(request: Request) -> str:
    """Say in a line where a request stands, such as "denied by Ben Okafor. Not on a Friday."."""
    status, decision = "approved" if request["claimed"] else request["status"], request["decision"]

    def named(users: list[str]) -> str:
        return ", ".join(request["names"].get(user, user) for user in users)

    if status == "pending":
        return f"waiting for {named(request['waiting_for']) or 'an approver'}"
    if status == "paused":
        return f"approved, but {request['outcome'] or 'it is held for now'}"
    if decision and status in ("approved", "denied", "cancelled"):
        who = named(decision["by"]) or decision["operator"] or "the policy"
        if decision["how"] == "unasked":
            return f"refused. {decision['reason']}"
        if decision["how"] == "grant":
            return f"{status} in advance by {who} ({decision['reason']})."
        return f"{status} by {who}. {decision['reason']}".strip()
    outcome = request["outcome"]
    if request["key"] and status in CLAIMED:
        return f"claimed before, so it does not run again; it is {status}. {outcome}".strip()
    return f"{status.replace('_', ' ')}. {outcome}".strip()
