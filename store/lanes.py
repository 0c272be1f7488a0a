"""Lanes: ordered queues, each worked by one leaseholder at a time."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from store.change import Lease
from store.database import Store
from store.encoding import HEAD_START_MS, decode_entry, group_of, split_entry
from store.errors import LeaseLostError, NewerFormatError
from store.records.base import micros
from store.records.entries import Entry
from store.redis import scripts
from store.redis.connection import Argument

GROUPS = ("work", "timers", "outbox")
MILLISECOND = timedelta(milliseconds=1)


class Lanes:
    """The lanes of one group."""

    def __init__(self, store: Store, group: str) -> None:
        self._store, self.group = store, group
        self._due, self._wake = f"{store.prefix}due:{group}", f"{store.prefix}wake:{group}"

    async def acquire(
        self, lease: timedelta, *, urgent: int, others: int
    ) -> tuple[list[Lease], float]:
        """Lease up to so many due lanes. Also returns the seconds until more may be due."""
        token = secrets.token_hex(8)
        args = (self._store.prefix, token, lease // MILLISECOND, HEAD_START_MS, urgent, others)
        wait, rows = await self._store.connection.run(scripts.ACQUIRE, [self._due], args)
        leases = [Lease(lane, token, head, n, size, bool(u)) for lane, head, n, size, u in rows]
        return leases, wait / 1000

    async def wait(self, seconds: float) -> None:
        """Return when a commit gives this group work, or after so long."""
        await self._store.connection.call_alone("BLPOP", self._wake, max(seconds, 0.01))

    async def reschedule(
        self, leases: Sequence[Lease], after: timedelta, how: Literal["renew", "retry", "postpone"]
    ) -> None:
        """Keep the leases, or give them up. An urgent lane comes back urgent.

        To postpone does not count as an attempt.
        """
        keys = [self._due, self._wake]
        keys += (f"{self._store.prefix}lease:{lease.lane}" for lease in leases)
        args: list[Argument] = [after // MILLISECOND, how]
        for lease in leases:
            args += (lease.lane, lease.token, HEAD_START_MS * (lease.urgent and how != "renew"))
        await self._store.connection.run(scripts.RESCHEDULE, keys, args)


async def waiting_in(store: Store, lease: Lease) -> list[Entry]:
    """Read the entries that a lane held when it was leased, up to the first that cannot be read.

    Raises LeaseLostError if the lane has moved on, since what is there now is another worker's.
    """
    entries = [decode_entry(lease.head)]
    if lease.length > 1:
        rows = await store.call("LRANGE", f"lane:{lease.lane}", 0, lease.length - 1)
        if rows[:1] != [lease.head]:
            raise LeaseLostError(f"{lease.lane} has moved on.")
        with suppress(ValueError, NewerFormatError):  # That is dealt with once it is the head.
            for row in rows[1:]:
                entries.append(decode_entry(row))
    return entries


async def is_at_rest(store: Store) -> bool:
    """Whether no timer is due and no lane holds an entry, all at one instant."""
    keys = [store.prefix + key for key in ("timers", *(f"due:{group}" for group in GROUPS))]
    now = (await store.load()).now
    return not await store.connection.run(scripts.OUTSTANDING, keys, [micros(now)])


@dataclass(frozen=True)
class Parked:
    lane: str
    entry: str
    cause: str
    row: str
    """All of that, as it is stored."""

    @property
    def kind(self) -> str:
        return split_entry(self.entry)[1]

    @property
    def fields(self) -> dict[str, Any]:
        """As far as they can be read. It may have been parked for not being a valid entry."""
        try:
            return dict(json.loads(split_entry(self.entry)[2]))
        except (ValueError, TypeError):
            return {}


async def parked(store: Store) -> list[Parked]:
    rows = await store.call("LRANGE", "parked", 0, -1)
    return [Parked(**json.loads(row), row=row) for row in rows]


async def parked_longer_than(store: Store, span: timedelta) -> list[Parked]:
    """Each is dated when this first sees it, so that those of earlier releases have an age too."""
    since = await store.call("HGETALL", "parked:since")
    entries = {hashlib.sha256(one.row.encode()).hexdigest(): one for one in await parked(store)}
    now = micros((await store.load()).now)
    for name in entries.keys() - since.keys():
        await store.call("HSETNX", "parked:since", name, now)
    if gone := since.keys() - entries.keys():
        await store.call("HDEL", "parked:since", *gone)
    latest = now - span // timedelta(microseconds=1)
    return [one for name, one in entries.items() if int(since.get(name, now)) < latest]


async def unpark(store: Store, *, codes: tuple[str, ...] = ()) -> int:
    """Queue again all that is parked, or what failed with one of Slack's `codes`, and count it."""
    wanted = [one for one in await parked(store) if not codes or one.cause.endswith(codes)]
    return sum([await queue_again(store, one) for one in wanted])


async def queue_again(store: Store, one: Parked) -> bool:
    keys = [
        store.prefix + key for key in ("parked", f"lane:{one.lane}", f"due:{group_of(one.lane)}")
    ]
    return bool(await store.connection.run(scripts.UNPARK, keys, (one.row, one.lane, one.entry)))
