"""The audit trail's events."""

from datetime import datetime

from pydantic import Field, JsonValue

from store.records.base import Frozen

ENVELOPE = ("at", "event", "request", "tool")
"""The fields that are sealed as they are. People, their words and arguments are in the others,
the payload, which lies apart so that it can be erased."""
ERASED = "erased"
"""The member of a payload, or of an event in one part, that says who erased from it."""
OPENED = "request.opened"
ALLOWED = "request.allowed"
"""A quiet call's first event, and often its only one: it is opened and approved in one."""
OPENINGS = (OPENED, ALLOWED)


class AuditEvent(Frozen):
    """One line of the audit trail. Its details hold only what a card may show."""

    at: datetime
    event: str
    by: str | None = None
    request: str | None = None
    thread: str | None = None
    tool: str | None = None
    details: dict[str, JsonValue] = Field(default_factory=dict)


def payload_key(hash: str) -> str:
    return f"payload:{hash}"
