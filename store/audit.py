"""Reading and trimming the audit trail. Commits write it."""

from collections.abc import AsyncIterator
from datetime import datetime

from store.database import Store
from store.records.events import AuditEvent


async def events(store: Store) -> AsyncIterator[AuditEvent]:
    async for _, event in entries(store):
        yield event


async def entries(store: Store) -> AsyncIterator[tuple[str, AuditEvent]]:
    """The whole trail, oldest first, each event with an ID of its own."""
    start = "-"
    while page := await store.call("XRANGE", "audit", start, "+", "COUNT", 500):
        for id, fields in page:
            yield id, AuditEvent.model_validate_json(fields["json"])
        start = f"({page[-1][0]}"


async def history(store: Store, request: str) -> list[AuditEvent]:
    rows = await store.call("LRANGE", f"history:{request}", 0, -1)
    return [AuditEvent.model_validate_json(row) for row in rows]


async def trim(store: Store, *, before: datetime) -> None:
    await store.call("XTRIM", "audit", "MINID", max(0, int(before.timestamp() * 1000)))
