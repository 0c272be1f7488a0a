"""`python -m tests.chaos.failover`: how many confirmed commits a Sentinel failover loses."""

import asyncio
import itertools
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from store.change import Change
from store.database import Store
from store.errors import StoreUnavailableError
from store.records.pause import Pause
from store.redis.connection import Connection
from store.retries import retry_while_down
from tests.support.redis_server import cut_link, mend_link, sentinel_set

WRITERS = 4
ROUNDS = 3


async def measure(folder, *, partition):
    """Kill the primary under load, if `partition` a second after its replicas lost touch.

    Returns (confirmed, lost) without WAIT and with it, and the seconds until writes work again.
    """
    with sentinel_set(folder) as (url, primary, replicas):
        store = Store(Connection.to(url))
        await store.open()
        confirmed, ids, writing = {False: [], True: []}, itertools.count(), True

        async def write(durable):
            while writing:
                change = Change(durable=durable)
                change.save(record := Pause(id=str(next(ids))))
                with suppress(StoreUnavailableError):
                    await store.commit(change)
                    confirmed[durable].append(record.id)

        writers = asyncio.gather(*(write(durable) for durable in (False, True) * WRITERS))
        await asyncio.sleep(1)
        if partition:
            cut_link(primary, *replicas)
            await asyncio.sleep(1)
        primary.kill()
        killed, writing = time.monotonic(), False
        for replica in replicas:
            mend_link(replica)
        await writers
        await retry_while_down(store.probe, timedelta(seconds=90))
        gap, counts = time.monotonic() - killed, []
        for some in confirmed.values():
            counts.append((len(some), len(some) - len(await store.get_many(Pause, some))))
        await store.connection.close()
        return *counts, gap


def main():
    for partition in (False, True):
        print("Replicas cut off 1 s before kill -9" if partition else "kill -9 of the primary")
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                plain, waited, gap = asyncio.run(measure(Path(folder), partition=partition))
            print(
                f"  lost {plain[1]} of {plain[0]} without WAIT, {waited[1]} of {waited[0]} with it;"
                f" writing again after {gap:.1f} s"
            )


if __name__ == "__main__":
    main()
