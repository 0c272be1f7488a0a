"""Reading and trimming the audit trail. Commits write it.

It is one Redis stream, so an event's ID is the millisecond of its commit and a serial number.
"""

import json
from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta

from store.database import Store
from store.records.events import AuditEvent
from store.redis.connection import Argument
from store.upgrades import upgrade_event

Fields = dict[str, str]
Row = tuple[str, Fields]
"""An entry of a stream, as it is stored."""

TRAIL = "audit"
PAGE = 500
BEGINNING = "0-0"
"""An ID before all others."""
_CLOCK_ERROR = timedelta(minutes=1)
_LONGEST_COMMIT = timedelta(hours=1)
"""How long after its own time an event may reach the stream, as when Redis was down."""

_WRITE_IF = """
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
for _, write in ipairs(cjson.decode(ARGV[3])) do redis.call(unpack(write)) end
return 1
"""


def millis(instant: datetime) -> int:
    return max(0, int(instant.timestamp() * 1000))


def order(id: str) -> tuple[int, int]:
    """An ID as its millisecond and serial number, which sort as the stream does."""
    millisecond, _, serial = id.partition("-")
    return int(millisecond), int(serial)


async def read(
    store: Store, stream: str, *, after: str, last: str = "+", count: int = PAGE
) -> list[Row]:
    rows: list[Row] = await store.call("XRANGE", stream, f"({after}", last, "COUNT", count)
    return rows


async def newest(store: Store, stream: str) -> Row | None:
    rows = await store.call("XREVRANGE", stream, "+", "-", "COUNT", 1)
    return rows[0] if rows else None


async def find(store: Store, stream: str, id: str) -> Fields | None:
    rows = await store.call("XRANGE", stream, id, id)
    return rows[0][1] if rows else None


async def pages(
    store: Store, stream: str, *, after: str = BEGINNING, last: str = "+"
) -> AsyncIterator[list[Row]]:
    while page := await read(store, stream, after=after, last=last):
        yield page
        after = page[-1][0]


async def id_range(store: Store, since: datetime | None, until: datetime | None) -> tuple[str, str]:
    """An ID before every event of that time, and one after, so that the rest need not be read."""
    moved = await clock_offset(store)
    earlier = max(moved, timedelta()) + _CLOCK_ERROR
    later = max(-moved, timedelta()) + _LONGEST_COMMIT
    return (
        f"{max(0, millis(since) - int(earlier.total_seconds() * 1000))}-0" if since else BEGINNING,
        f"{millis(until) + int(later.total_seconds() * 1000)}-0" if until else "+",
    )


async def clock_offset(store: Store) -> timedelta:
    """How far tests or the demo have moved the store's clock. IDs keep to the real one."""
    return timedelta(seconds=int(await store.call("GET", "clock") or 0))


def parse(fields: Fields) -> AuditEvent | None:
    """The event, or None for an entry that nodgate cannot have written."""
    try:
        stored = upgrade_event(fields.get("format"), json.loads(fields.get("json", "")))
        event = AuditEvent.model_validate(stored)
    except (ValueError, AttributeError):
        return None
    return event if event.at.tzinfo else None


async def events(store: Store) -> AsyncIterator[AuditEvent]:
    async for _, event in entries(store):
        yield event


async def entries(
    store: Store, *, since: datetime | None = None, until: datetime | None = None
) -> AsyncIterator[tuple[str, AuditEvent]]:
    """The events from `since` and before `until`, oldest first, each with its ID."""
    after, last = await id_range(store, since, until)
    async for page in pages(store, TRAIL, after=after, last=last):
        for id, fields in page:
            if (event := parse(fields)) and is_within(event.at, since, until):
                yield id, event


def is_within(instant: datetime, since: datetime | None, until: datetime | None) -> bool:
    return (not since or instant >= since) and (not until or instant < until)


async def history(store: Store, request: str) -> list[AuditEvent]:
    """The latest events of a request that has not been retired, without its arguments."""
    rows = await store.call("LRANGE", f"history:{request}", 0, -1)
    return [AuditEvent.model_validate_json(row) for row in rows]


async def trim(store: Store, *, before: datetime) -> int:
    """Delete the older events, and say how many there were."""
    return int(await store.call("XTRIM", TRAIL, "MINID", millis(before)))


async def write_if(
    store: Store, key: str, *, old: str, new: str, writes: Sequence[Sequence[Argument]]
) -> bool:
    """Change a key from `old` to `new` and run some commands, all or nothing.

    It is how replicas follow the trail without a lock: of two that try the same step, one wins.
    """
    commands = [[name, f"{store.prefix}{on}", *map(str, rest)] for name, on, *rest in writes]
    keys = [store.prefix + key, *{str(command[1]) for command in commands}]
    plan = json.dumps(commands, ensure_ascii=False)
    return bool(await store.connection.run(_WRITE_IF, keys, [old, new, plan]))
