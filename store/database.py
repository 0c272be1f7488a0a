"""Reading records, and the one way to write them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from store import encoding
from store.change import Change
from store.errors import StoreUnavailableError
from store.records.base import FORMAT, Record, micros
from store.records.entries import RecheckIndex, TimerDue
from store.records.events import AuditEvent
from store.records.requests import UNCLAIMED
from store.redis import scripts
from store.redis.connection import Argument, Connection
from store.snapshot import Key, Snapshot
from store.upgrades import refuse_newer

R = TypeVar("R", bound=Record)
T = TypeVar("T")

RESEND_PAUSES = (0.0, 0.1, 0.4)


class Store:
    def __init__(self, connection: Connection, namespace: str = "nodgate") -> None:
        self.connection = connection
        self.prefix = f"{{{namespace}}}:"
        self.observers: list[Callable[[AuditEvent], None]] = []
        """Told of each audit event that this process commits."""
        self._skew = timedelta()

    async def open(self) -> None:
        """Reach Redis, and refuse data of a newer format."""
        refuse_newer(await self.call("GET", "format") or FORMAT)
        await _resending(self.connection.replicas_needed)
        await self.load()

    async def declare_format(self) -> None:
        """Keep releases that cannot read what this one writes from starting on this data."""
        stored = int(await self.call("GET", "format") or 0)
        if stored == 1:
            # Its unclaimed approvals have no timer at their deadline. Saving one gives it that.
            change = Change(urgent=False)
            change.push(RecheckIndex(index=UNCLAIMED))
            await self.commit(change)
        if stored < FORMAT:
            await self.call("SET", "format", FORMAT)

    async def probe(self) -> None:
        """Raise unless Redis takes writes."""
        await self.connection.call("SET", f"{self.prefix}hold:probe", "", "PX", 1000)

    async def probe_replicas(self) -> None:
        """Raise unless as many replicas confirm a write as a durable change needs."""
        if await self.connection.replicas_needed():
            await self.connection.run(scripts.PROBE, [f"{self.prefix}hold:probe"], (), durable=True)

    async def call(self, command: str, key: str, *args: Argument) -> Any:
        """One command that is safe to resend, on one of our keys."""
        return await _resending(lambda: self.connection.call(command, self.prefix + key, *args))

    async def load(self, *keys: Key) -> Snapshot:
        names = encoding.load_keys(self.prefix, keys)
        reply = await _resending(lambda: self.connection.run(scripts.LOAD, names, ()))
        (seconds, fraction), offset, *rows = reply
        now = datetime.fromtimestamp(int(seconds) + int(offset), UTC)
        now += timedelta(microseconds=int(fraction))
        self._skew = now - datetime.now(UTC)
        found = zip(keys, rows, strict=True)
        return Snapshot(now, {k: encoding.decode_record(k[0], *row) for k, row in found if row[0]})

    async def get(self, kind: type[R], id: str) -> R | None:
        return (await self.load((kind, id))).get(kind, id)

    async def get_many(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        keys = [(kind, id) for id in ids]
        return (await self.load(*keys)).all(kind) if keys else []

    async def commit(self, change: Change) -> None:
        """Apply all of the change or none of it.

        Raises ConflictError, DuplicateError or LeaseLostError if a check fails.
        """
        keys, plan = encoding.encode_change(self.prefix, change)
        outcome = await _resending(
            lambda: self.connection.run(scripts.COMMIT, keys, [plan], durable=change.durable)
        )
        if outcome > 0:
            key, _, _, error = list(encoding.checks(change))[outcome - 1]
            raise error(f"{key} changed meanwhile; try again.")
        for event in change.events:
            for observer in self.observers:
                observer(event)

    def clock(self) -> datetime:
        """The store's time as estimated from the last load. A snapshot's is exact."""
        return datetime.now(UTC) + self._skew

    async def advance(self, by: timedelta) -> None:
        """Move the clock of timers forward for good. For tests and the demo; leases ignore it."""
        await self.connection.call("INCRBY", f"{self.prefix}clock", int(by.total_seconds()))
        await self.load()

    async def page(
        self, indexes: Sequence[str], *, start: int | None = None, count: int
    ) -> list[tuple[str, int]]:
        """The first IDs and scores, from `start` on, in the union of some indexes."""
        window = ("-inf" if start is None else start, "+inf", "WITHSCORES", "LIMIT", 0, count)
        scores: dict[str, int] = {}
        for index in indexes:
            flat = await self.call("ZRANGEBYSCORE", f"index:{index}", *window)
            scores |= {id: int(float(at)) for id, at in zip(flat[::2], flat[1::2], strict=True)}
        return sorted(scores.items(), key=lambda item: (item[1], item[0]))[:count]

    async def scan(self, kind: type[R], *indexes: str) -> AsyncIterator[R]:
        """Every record in some indexes, in order, without holding them all."""
        start, size = None, 200
        seen: set[str] = set()
        while fresh := [
            row
            for row in await self.page(indexes, start=start, count=size + len(seen))
            if row[0] not in seen
        ]:
            for record in await self.get_many(kind, (id for id, _ in fresh)):
                yield record
            last = fresh[-1][1]
            seen = {id for id, score in fresh if score == last} | (seen if last == start else set())
            start = last

    async def count(self, index: str) -> int:
        return int(await self.call("ZCARD", f"index:{index}"))

    async def due_timers(self, count: int) -> list[TimerDue]:
        now = micros((await self.load()).now)
        due = await self.call("ZRANGEBYSCORE", "timers", "-inf", now, "LIMIT", 0, count)
        return [
            TimerDue(table=table, id=id) for table, _, id in (key.partition(":") for key in due)
        ]

    async def count_in_minute(self, name: str) -> int:
        """Count one more in this minute, and return the count."""
        key = f"tally:{name}:{int(self.clock().timestamp() // 60)}"
        await self.call("SET", key, 0, "NX", "EX", 120)
        return int(await self.call("INCR", key))

    async def set_cooldown(self, name: str, seconds: float) -> None:
        """Ask every replica to leave something alone for a while."""
        await self.call("SET", f"hold:{name}", "", "PX", max(1, int(seconds * 1000)))

    async def cooldown_left(self, name: str) -> float:
        return max(0, int(await self.call("PTTL", f"hold:{name}"))) / 1000


async def _resending(send: Callable[[], Awaitable[T]]) -> T:
    for pause in RESEND_PAUSES:
        try:
            return await send()
        except StoreUnavailableError:
            await asyncio.sleep(pause)
    return await send()
