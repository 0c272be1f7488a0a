"""Waiting for records to change. Any number of waiters share one poll, and hold no connection."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from store.database import Store
from store.encoding import key_of
from store.errors import StoreUnavailableError
from store.records.base import Record
from store.redis import scripts

_AT_ONCE = 500


class Watch:
    def __init__(self, store: Store, interval: timedelta) -> None:
        self._store, self._interval = store, interval
        self._waiters: dict[asyncio.Event, dict[str, int]] = {}
        self.closed = False

    def start(self) -> None:
        self._polling = asyncio.create_task(self._poll())

    def close(self) -> None:
        """Let every waiter go, now and from now on."""
        self.closed = True
        self._polling.cancel()
        for waiter in self._waiters:
            waiter.set()

    async def change(self, records: Iterable[Record], seconds: float) -> None:
        """Return when one of these is no longer as it was loaded, or after so long."""
        if self.closed:
            return
        changed, prefix = asyncio.Event(), self._store.prefix
        self._waiters[changed] = {f"{prefix}{key_of(r, r.id)}": r.version for r in records}
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), seconds)
        finally:
            del self._waiters[changed]

    async def _poll(self) -> None:
        while not self.closed:
            await asyncio.sleep(self._interval.total_seconds())
            with suppress(StoreUnavailableError):  # The lane runners report it.
                await self._compare(dict(self._waiters))

    async def _compare(self, waiters: dict[asyncio.Event, dict[str, int]]) -> None:
        keys = list({key for known in waiters.values() for key in known})
        current: dict[str, int] = {}
        for start in range(0, len(keys), _AT_ONCE):
            some = keys[start : start + _AT_ONCE]
            versions = await self._store.connection.run(scripts.VERSIONS, some, ())
            current.update(zip(some, map(int, versions), strict=True))
        for waiter, known in waiters.items():
            if any(current[key] != version for key, version in known.items()):
                waiter.set()
