"""Reading records, and the one way to write them."""

import asyncio
import json
import random
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from store import encoding, quiet_calls
from store.change import Change
from store.errors import ConflictError, StoreUnavailableError
from store.records.base import FORMAT, Record, micros
from store.records.entries import TimerDue
from store.records.events import AuditEvent, payload_key
from store.records.quiet_calls import is_quiet_id
from store.records.requests import Request
from store.records.screens import Position
from store.records.vetoes import EVERYTHING, PendingVeto
from store.redis import scripts
from store.redis.connection import Argument, Connection
from store.retries import retry_while_down
from store.snapshot import LOSS, PAUSE, Key, Snapshot
from store.upgrades import refuse_newer

R = TypeVar("R", bound=Record)
T = TypeVar("T")

RETENTION = timedelta(days=30)
CONFLICT_PATIENCE = timedelta(seconds=30)
LONGEST_TURN = timedelta(milliseconds=250)
"""An attempt that takes longer, as with a slow look-up, no longer holds up those behind it."""
RESEND_PAUSES = (0.0, 0.1, 0.4)
RESTART_PAUSES = (0.05,) * 40
"""While a load waits for the replicas to say whether Redis has lost writes."""
_HOLDS = (PAUSE, LOSS, (PendingVeto, EVERYTHING))
_USUAL_TIES = 20


@dataclass
class WriteCount:
    """How a replica knows that Redis has forgotten something: both count the replica's writes."""

    key: str = field(default_factory=lambda: f"writes:{secrets.token_hex(8)}")
    confirmed: int = 0
    fell_short: bool = False

    def compare(self, stored: int, *, least: int) -> None:
        """`least` must be worked out before the command is sent, as replies overtake each other."""
        self.fell_short |= stored < least
        self.confirmed = max(self.confirmed, stored)


class Store:
    def __init__(
        self, connection: Connection, namespace: str = "nodgate", retention: timedelta = RETENTION
    ) -> None:
        self.connection = connection
        self.retention = retention
        """For how long a finished request or an idle thread is kept."""
        self.prefix = f"{{{namespace}}}:"
        self.observers: list[Callable[[AuditEvent], None]] = []
        """Told of each audit event that this process commits."""
        self.writes = WriteCount()
        self.is_watched = False
        """Whether this process acts on a count that falls short, as only a replica does."""
        self.is_new = False
        """Set while a replica that has started does not know what became of earlier writes."""
        self._skew = timedelta()
        self._holds: Snapshot | None = None
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def open(self) -> None:
        """Reach Redis, and refuse data of a newer format."""
        refuse_newer(await self.call("GET", "format") or FORMAT)
        await _resending(self.connection.replicas_needed)
        await self.load()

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

    async def call_with(self, command: str, keys: Sequence[str]) -> Any:
        """Likewise, on several keys."""
        return await self.call(command, keys[0], *(self.prefix + key for key in keys[1:]))

    async def load(self, *keys: Key) -> Snapshot:
        """Load records. With LOSS among them, wait until that record is up to date."""
        for pause in RESTART_PAUSES:
            found = await self.load_at_once(*keys)
            if LOSS not in keys or self._knows_of_losses(found):
                return found
            await asyncio.sleep(pause)
        raise StoreUnavailableError(
            "Redis has restarted, and no bot has checked yet what it may have lost; start one."
        )

    async def load_requests(self, *ids: str, also: Iterable[Key] = ()) -> Snapshot:
        """Load requests with all that can hold them back: the pause, vetoes and lost writes."""
        vetoes = ((PendingVeto, id) for id in (*ids, EVERYTHING))
        found = await self.load(*((Request, id) for id in ids), PAUSE, LOSS, *vetoes, *also)
        holds = {key: found.records[key] for key in _HOLDS if key in found.records}
        self._holds = Snapshot(found.now, holds, found.run)
        return found

    def last_holds(self) -> Snapshot | None:
        """What held back every request when one was last loaded, without a round trip.

        It is a guess. A change that rests on it must expect its records, and this count of writes.
        """
        if not (self._holds and self._knows_of_losses(self._holds)):
            return None
        return Snapshot(self.clock(), self._holds.records, self._holds.run)

    def _knows_of_losses(self, found: Snapshot) -> bool:
        has_restarted = found.run and found.loss.run not in ("", found.run)
        return not (has_restarted or self.is_new or (self.is_watched and self.writes.fell_short))

    async def load_at_once(self, *keys: Key) -> Snapshot:
        keys, writes, least = tuple(dict.fromkeys(keys)), self.writes, self.writes.confirmed
        wanted = ("clock", writes.key, *(encoding.key_of(*key) for key in keys))
        names, wants_run = [self.prefix + name for name in wanted], int(LOSS in keys)
        reply = await _resending(lambda: self.connection.run(scripts.LOAD, names, [wants_run]))
        (seconds, fraction), offset, written, run, *rows = reply
        writes.compare(int(written), least=least)
        now = datetime.fromtimestamp(int(seconds) + int(offset), UTC)
        now += timedelta(microseconds=int(fraction))
        self._skew = now - datetime.now(UTC)
        found = zip(keys, rows, strict=True)
        records = {key: one for key, row in found if (one := await self._decode(*key, row))}
        return Snapshot(now, records, run)

    async def _decode(self, kind: type[Record], id: str, row: list[str]) -> Record | None:
        if row[0]:
            return encoding.decode_record(kind, *row)
        may_be_quiet = kind is Request and is_quiet_id(id)
        if not (may_be_quiet and (text := await self.call("GET", quiet_calls.key(id)))):
            return None
        payload = await self.call("GET", payload_key(quiet_calls.parse(text).payload))
        return quiet_calls.decode(id, text, payload)

    async def get(self, kind: type[R], id: str) -> R | None:
        row = await self.call("HMGET", encoding.key_of(kind, id), "version", "format", "json")
        return cast(R | None, await self._decode(kind, id, row))

    async def get_many(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        keys = [(kind, id) for id in ids]
        if len(keys) > 1:
            return (await self.load(*keys)).all(kind)
        return [found for key in keys if (found := await self.get(*key))]

    async def transact(
        self,
        work: Callable[[Change], Awaitable[T]],
        *,
        urgent: bool = True,
        resend_for: timedelta = timedelta(),
    ) -> T:
        """Let `work` load records and fill a change, and commit that, unless it stays empty.

        It all starts again if anything that the change expects has moved. While Redis is away, the
        very same change is resent, so that its receipt tells a lost reply from a rival's write.

        Those who lose again take turns at the key, so that only replicas contend for a busy one.
        """
        give_up, pause = time.monotonic() + CONFLICT_PATIENCE.total_seconds(), 0.001
        with ExitStack() as turn:
            turn_ends, has_lost = 0.0, False
            while True:
                change = Change(urgent=urgent)
                try:
                    result = await work(change)
                    if not change.is_empty:
                        await retry_while_down(partial(self.commit, change), resend_for)
                    return result
                except ConflictError:
                    if time.monotonic() > give_up:
                        raise
                await asyncio.sleep(random.uniform(0, pause))  # Or rivals would collide in step.
                pause = min(pause * 2, 0.1)
                if has_lost and change.failed_on and (queued := time.monotonic()) > turn_ends:
                    await self._await_turn(change.failed_on, turn)
                    give_up += time.monotonic() - queued
                    turn_ends, pause = time.monotonic() + LONGEST_TURN.total_seconds(), 0.001
                has_lost = True

    async def _await_turn(self, key: str, turn: ExitStack) -> None:
        """The turn ends when the stack is closed, which a timer does at the latest."""
        turn.close()
        queue = self._queues.setdefault(key, asyncio.Lock())
        await queue.acquire()
        turn.callback(queue.release)
        timer = asyncio.get_running_loop().call_later(LONGEST_TURN.total_seconds(), turn.close)
        turn.callback(timer.cancel)

    async def commit(self, change: Change) -> None:
        """Apply all of the change or none of it.

        Raises ConflictError, DuplicateError or LeaseLostError if a check fails.
        """
        writes, least = self.writes, self.writes.confirmed + 1
        keys, plan = encoding.encode_change(self.prefix, writes.key, change, self.retention)
        args = (plan, change.run, change.writes, int(change.has_receipt))
        outcome = await _resending(
            lambda: self.connection.run(scripts.COMMIT, keys, args, durable=change.durable)
        )
        if outcome < 0:
            writes.compare(-outcome, least=least)
        if outcome > 0:
            key, _, _, error = encoding.checks(change)[outcome - 1]
            change.failed_on = key
            raise error(f"{key} changed meanwhile; try again.")
        for event in change.events:
            for observer in self.observers:
                observer(event)

    async def swap(
        self,
        key: str,
        *,
        old: str,
        new: str,
        keep: timedelta | None = None,
        writes: Iterable[Sequence[Argument]] = (),
    ) -> str:
        """If a key is `old`, make it `new` and run some commands. Returns what it was.

        It is how replicas share what is no record, without a lock: of two that try, one wins.
        """
        first = ("SET", key, new, *(("PX", keep // timedelta(milliseconds=1)) if keep else ()))
        plan = [
            [name, f"{self.prefix}{on}", *map(str, rest)] for name, on, *rest in (first, *writes)
        ]
        keys = list(dict.fromkeys(str(command[1]) for command in plan))
        return str(await self.connection.run(scripts.SWAP, keys, [old, json.dumps(plan)]))

    async def beat(self) -> None:
        """Write a sign of life, so that data which goes back in time lacks a write of ours."""
        writes, least = self.writes, self.writes.confirmed + 1
        keys = [self.prefix + key for key in ("alive", writes.key)]
        written = await self.connection.run(scripts.BEAT, keys, [self.clock().isoformat()])
        writes.compare(written, least=least)

    async def last_beat(self) -> datetime | None:
        text = await self.call("GET", "alive")
        return datetime.fromisoformat(text) if text else None

    def clock(self) -> datetime:
        """The store's time as estimated from the last load. A snapshot's is exact."""
        return datetime.now(UTC) + self._skew

    async def advance(self, by: timedelta) -> None:
        """Move the clock of timers forward for good. For tests and the demo; leases ignore it."""
        await self.connection.call("INCRBY", f"{self.prefix}clock", int(by.total_seconds()))
        await self.load()

    async def page(
        self,
        indexes: Sequence[str],
        *,
        start: int | Position | None = None,
        count: int,
        backwards: bool = False,
    ) -> list[tuple[str, int]]:
        """IDs and scores in the union of some indexes, the nearest to `start` first.

        They are those from that score or row on or, `backwards`, those before it.
        """
        row = (start, "") if isinstance(start, int) else start
        command, end = ("ZREVRANGEBYSCORE", "-inf") if backwards else ("ZRANGEBYSCORE", "+inf")
        window = (row[0] if row else "+inf" if backwards else "-inf", end, "WITHSCORES", "LIMIT")
        found: set[Position] = set()
        for index in indexes:
            own: list[Position] = []
            skipped, size = 0, count + _USUAL_TIES
            while len(own) < count:
                flat = await self.call(command, f"index:{index}", *window, skipped, size)
                rows = [(int(float(at)), id) for id, at in zip(flat[::2], flat[1::2], strict=True)]
                own += nearest(rows, row, backwards=backwards)
                if len(rows) < size:
                    break
                skipped += size
            found.update(own)
        return [(id, score) for score, id in sorted(found, reverse=backwards)[:count]]

    async def scan(self, kind: type[R], *indexes: str) -> AsyncIterator[R]:
        """Every record in some indexes, in order, without holding them all."""
        start, size = None, 200
        while rows := await self.page(indexes, start=start, count=size):
            for record in await self.get_many(kind, (id for id, _ in rows)):
                yield record
            if len(rows) < size:
                return
            start = just_after((rows[-1][1], rows[-1][0]))

    async def count(self, index: str, *, since: int | str = "-inf") -> int:
        return int(await self.call("ZCOUNT", f"index:{index}", since, "+inf"))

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


def nearest(rows: Iterable[Position], start: Position | None, *, backwards: bool) -> list[Position]:
    """Order the rows as `Store.page` does, and drop those on the other side of `start`."""
    wanted = (row for row in rows if start is None or (row < start) == backwards)
    return sorted(wanted, reverse=backwards)


def just_after(row: Position) -> Position:
    """The first position that a later row can have."""
    return row[0], row[1] + "0"


async def _resending(send: Callable[[], Awaitable[T]]) -> T:
    for pause in RESEND_PAUSES:
        try:
            return await send()
        except StoreUnavailableError:
            await asyncio.sleep(pause)
    return await send()
