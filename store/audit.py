"""Reading and trimming the audit trail. Commits write it.

It is one Redis stream of envelopes, so an event's ID is the millisecond of its commit and a serial
number. An envelope names the hash of its payload, which has a key of its own. One that names none
is the whole event.
"""

import json
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from store.database import Store
from store.records.events import ERASED, AuditEvent, payload_key
from store.records.seals import Erased
from store.upgrades import upgrade_event

Fields = dict[str, str]
Row = tuple[str, Fields]
"""An entry of a stream, as it is stored."""

TRAIL = "audit"
PAGE = 500
_LOOK_BACK = 50
BEGINNING = "0-0"
"""An ID before all others."""
_CLOCK_ERROR = timedelta(minutes=1)
_LONGEST_COMMIT = timedelta(hours=1)
"""How long after its own time an event may reach the stream, as when Redis was down."""
_QUIET_TRIMMED = "audit:quiet_trimmed"


@dataclass
class Stored:
    """An entry of the trail, with its payload."""

    id: str
    fields: Fields
    payload: str | None = None

    @cached_property
    def envelope(self) -> dict[str, Any]:
        """Empty if it cannot be read."""
        return _parsed(self.fields.get("json", ""))

    @property
    def hash(self) -> str:
        """The one that its payload must have, if it has a payload."""
        return str(self.envelope.get("payload", ""))

    @cached_property
    def content(self) -> dict[str, Any]:
        """The part that can be erased from: its payload, or all of an event in one part."""
        return _parsed(self.payload or "") if self.hash else self.envelope

    @cached_property
    def erasure(self) -> Erased | None:
        """The latest that it claims. Nothing in that is true until its signature is checked."""
        try:
            return Erased.model_validate(self.content[ERASED])
        except (KeyError, ValueError):
            return None

    @cached_property
    def event(self) -> AuditEvent | None:
        """None if nodgate cannot have written it. Only its envelope, if its payload is gone."""
        try:
            whole = json.loads(self.payload or "{}") | self.envelope
            whole.pop("salt", None)
            whole.pop("payload", None)
            if erasure := whole.pop(ERASED, None):
                whole["details"] = whole.get("details", {}) | {ERASED: erasure["id"]}
            event = AuditEvent.model_validate(upgrade_event(self.fields.get("format"), whole))
        except (ValueError, TypeError, AttributeError, KeyError):
            return None
        return event if event.at.tzinfo else None


def _parsed(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {}


def is_quiet(fields: Fields) -> bool:
    """Whether an entry is an event of a caller's quiet call."""
    return "quiet" in fields


async def with_payloads(store: Store, rows: Iterable[Row]) -> list[Stored]:
    entries = [Stored(*row) for row in rows]
    if split := [entry for entry in entries if entry.hash]:
        found = await store.call_with("MGET", [payload_key(entry.hash) for entry in split])
        for entry, payload in zip(split, found, strict=True):
            entry.payload = payload
    return entries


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


async def last_change(store: Store) -> str:
    """A value that moves with all that people can see, and with quiet calls only in a flood."""
    rows = await store.call("XREVRANGE", TRAIL, "+", "-", "COUNT", _LOOK_BACK)
    return next((id for id, fields in rows if not is_quiet(fields)), rows[0][0] if rows else "")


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


async def entries(
    store: Store, *, since: datetime | None = None, until: datetime | None = None
) -> AsyncIterator[tuple[str, AuditEvent]]:
    """The events from `since` and before `until`, oldest first, each with its ID."""
    after, last = await id_range(store, since, until)
    async for page in pages(store, TRAIL, after=after, last=last):
        for entry in await with_payloads(store, page):
            if entry.event and is_within(entry.event.at, since, until):
                yield entry.id, entry.event


def is_within(instant: datetime, since: datetime | None, until: datetime | None) -> bool:
    return (not since or instant >= since) and (not until or instant < until)


async def history(store: Store, request: str) -> list[AuditEvent]:
    """The latest events of a request that has not been retired, without its arguments."""
    envelopes = await store.call("LRANGE", f"history:{request}", 0, -1)
    entries = await with_payloads(store, (("", {"json": text}) for text in envelopes))
    events = [entry.event for entry in entries if entry.event]
    for event in events:
        event.details.pop("shown", None)
    return events


async def trim(store: Store, *, before: datetime) -> int:
    """Delete a page of the older events, and say how many there were.

    Payloads go first, so that none is ever left without the envelope that leads to it.
    """
    rows = await read(store, TRAIL, after=BEGINNING, last=_last_before(before))
    if rows:
        await _delete_payloads(store, rows)
        millisecond, serial = order(rows[-1][0])
        await store.call("XTRIM", TRAIL, "MINID", f"{millisecond}-{serial + 1}")
    return len(rows)


async def trim_quiet(store: Store, *, before: datetime) -> int:
    """Delete the quiet calls' events in the next page of older ones. Returns that page's length."""
    after = await store.call("GET", _QUIET_TRIMMED) or BEGINNING
    rows = await read(store, TRAIL, after=after, last=_last_before(before))
    if quiet := [row for row in rows if is_quiet(row[1])]:
        await _delete_payloads(store, quiet)
        await store.call("XDEL", TRAIL, *(id for id, _ in quiet))
    if rows:
        await store.call("SET", _QUIET_TRIMMED, rows[-1][0])
    return len(rows)


def _last_before(instant: datetime) -> str:
    return str(max(0, millis(instant) - 1))


async def _delete_payloads(store: Store, rows: list[Row]) -> None:
    if keys := [payload_key(hash) for row in rows if (hash := Stored(*row).hash)]:
        await store.call_with("DEL", keys)
