"""The audit trail's events."""

from datetime import datetime

from pydantic import JsonValue

from store.records.base import Frozen


class AuditEvent(Frozen):
    """One line of the audit trail. Its details hold only what a card may show."""

    at: datetime
    event: str
    by: str | None = None
    request: str | None = None
    thread: str | None = None
    tool: str | None = None
    details: dict[str, JsonValue] = {}
