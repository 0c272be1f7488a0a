"""The counts behind the figures. They follow from the audit trail, and can be made again from it.

audit:figures         how far the trail is counted, and a nonce
audit:figures:DAY     hash: how many settled requests of that day have each `Tally`
audit:figures:open    hash: the tally of each request that is not settled yet
audit:figures:parts   hash: the nonce of each part's last change, and how far all are counted
"""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from store import audit
from store.database import Store
from store.records.tallies import Tally
from store.redis.connection import Argument

_STATE, _PARTS, _OPEN, _LAST = "audit:figures", "audit:figures:parts", "open", "last"
_DAY = 24 * 60 * 60
_MOST_ROUNDS = 4


@dataclass(frozen=True)
class Counts:
    last: str
    """The last event that they include."""
    open: dict[str, str]
    days: list[dict[str, str]]


class Update:
    """Changes to the counts, which apply only if no other replica has changed them meanwhile."""

    def __init__(self, store: Store, stored: str) -> None:
        self._store, self._stored, self._nonce = store, stored, secrets.token_hex(8)
        self.last = stored.partition(" ")[0] or audit.BEGINNING
        self._writes: list[tuple[Argument, ...]] = []
        self._changed: set[str] = set()

    @classmethod
    async def begin(cls, store: Store) -> "Update":
        return cls(store, await store.call("GET", _STATE) or "")

    async def load_open(self, requests: Collection[str]) -> dict[str, str]:
        found = await self._store.call("HMGET", _key(_OPEN), *requests) if requests else []
        return {id: text for id, text in zip(requests, found, strict=True) if text}

    def save_open(self, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        for id in before.keys() - after.keys():
            self._write("HDEL", _OPEN, id)
        for id, text in after.items() - before.items():
            self._write("HSET", _OPEN, id, text)

    def add(self, tallies: Iterable[Tally]) -> None:
        for tally, count in Counter(tallies).items():
            self._write("HINCRBY", str(tally.quarter // _DAY), tally.as_text(), count)

    async def forget(self, *, before: float) -> bool:
        """Take out a page of what was opened before then. Returns whether there was any."""
        for part in await self._store.call("HGETALL", _PARTS):
            if part.isdecimal() and (int(part) + 1) * _DAY <= before:
                self._writes += [("DEL", _key(part)), ("HDEL", _PARTS, part)]
            elif part == _OPEN or (part.isdecimal() and int(part) * _DAY < before):
                for field, value in (await _read(self._store, part)).items():
                    tally = value if part == _OPEN else field
                    if len(self._writes) < audit.PAGE and Tally.parse(tally).at < before:
                        self._write("HDEL", part, field)
        return bool(self._writes)

    def clear(self, parts: Collection[str]) -> None:
        self._writes += [("DEL", key) for key in (_PARTS, *map(_key, parts))]

    async def commit(self, *, last: str) -> bool:
        """Apply the changes, and note that the trail is counted up to that event."""
        stamps = [("HSET", _PARTS, part, self._nonce) for part in self._changed]
        writes = [*self._writes, *stamps, ("HSET", _PARTS, _LAST, last)]
        old, new = self._stored, f"{last} {self._nonce}"
        return await self._store.swap(_STATE, old=old, new=new, writes=writes) == old

    def _write(self, command: str, part: str, *arguments: Argument) -> None:
        self._writes.append((command, _key(part), *arguments))
        self._changed.add(part)


async def reset(store: Store) -> None:
    """Delete all counts. The bot then counts again what the trail still holds."""
    while True:
        update = await Update.begin(store)
        update.clear(await store.call("HGETALL", _PARTS))
        if await update.commit(last=audit.BEGINNING):
            return


async def load(store: Store, since: datetime, until: datetime) -> Counts:
    """The counts of those days. A part that changes meanwhile is read again."""
    first, final = (instant.timestamp() // _DAY for instant in (since, until))
    read: dict[str, tuple[str, dict[str, str]]] = {}
    for _ in range(_MOST_ROUNDS):
        stamps = await store.call("HGETALL", _PARTS)
        days = [part for part in stamps if part.isdecimal() and first <= int(part) <= final]
        parts = {part: stamps.get(part, "") for part in (*sorted(days), _OPEN)}
        if not (stale := [one for one in parts if one not in read or read[one][0] != parts[one]]):
            break
        for part in stale:
            read[part] = parts[part], await _read(store, part)
    return Counts(stamps.get(_LAST, audit.BEGINNING), read[_OPEN][1], [read[d][1] for d in days])


async def _read(store: Store, part: str) -> dict[str, str]:
    cursor, fields = 0, dict[str, str]()
    while True:
        cursor, some = await store.call("HSCAN", _key(part), cursor, "COUNT", audit.PAGE)
        fields |= some
        if not cursor:
            return fields


def _key(part: str) -> str:
    return f"{_STATE}:{part}"
