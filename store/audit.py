"""Reading and trimming the audit trail. Commits write it."""

from collections.abc import AsyncIterator
from datetime import datetime

from store.database import Store
from store.requests import Event


async def events(store: Store) -> AsyncIterator[Event]:
    """The whole trail, oldest first, a page at a time."""
    start = "-"
    while page := await store.call("XRANGE", "audit", start, "+", "COUNT", 500):
        for _, fields in page:
            yield Event.model_validate_json(fields["json"])
        start = f"({page[-1][0]}"


async def history(store: Store, request: str) -> list[Event]:
    rows = await store.call("LRANGE", f"history:{request}", 0, -1)
    return [Event.model_validate_json(row) for row in rows]


async def trim(store: Store, *, before: datetime) -> None:
    await store.call("XTRIM", "audit", "MINID", max(0, int(before.timestamp() * 1000)))
