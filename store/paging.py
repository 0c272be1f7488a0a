"""Walking the union of some indexes in either direction, from a row on."""

from collections.abc import Sequence

from store.database import Store
from store.records.screens import Position

_MOST_TIES = 20


async def positions(
    store: Store, indexes: Sequence[str], start: Position | None, *, backwards: bool, count: int
) -> list[Position]:
    """Read the rows from `start` on or, `backwards`, those before it, the nearest first."""
    command, end = ("ZREVRANGEBYSCORE", "-inf") if backwards else ("ZRANGEBYSCORE", "+inf")
    window = (start[0] if start else "-inf", end, "WITHSCORES", "LIMIT", 0, count + _MOST_TIES)
    found: set[Position] = set()
    for index in indexes:
        flat = await store.call(command, f"index:{index}", *window)
        found |= {(int(float(at)), id) for id, at in zip(flat[::2], flat[1::2], strict=True)}
    return nearest(found, start, backwards=backwards)[:count]


def nearest(rows: set[Position], start: Position | None, *, backwards: bool) -> list[Position]:
    """Order the rows as `positions` does, and drop those on the other side of `start`."""
    wanted = (row for row in rows if start is None or (row < start) == backwards)
    return sorted(wanted, reverse=backwards)


async def last_event(store: Store) -> str:
    """Read the ID of the audit trail's newest event, which moves with all that people can see."""
    newest = await store.call("XREVRANGE", "audit", "+", "-", "COUNT", 1)
    return str(newest[0][0]) if newest else ""
