"""The list of running replicas."""

from datetime import timedelta

from store.database import Store
from store.records.replicas import Replica


async def announce(store: Store, replica: Replica, lease: timedelta) -> None:
    """List a replica for the length of a lease, and take off those whose time is up."""
    now = await _now(store)
    entry = replica.evolve(until=now + lease.total_seconds())
    await store.call("HSET", "replicas", replica.id, entry.model_dump_json())
    for other in await listed(store):
        if other.until <= now:
            await withdraw(store, other.id)


async def withdraw(store: Store, id: str) -> None:
    await store.call("HDEL", "replicas", id)


async def live(store: Store) -> list[Replica]:
    now = await _now(store)
    return [replica for replica in await listed(store) if now < replica.until]


async def listed(store: Store) -> list[Replica]:
    """Also those that died without taking themselves off."""
    return [Replica.model_validate_json(text) for text in await store.call("HVALS", "replicas")]


async def _now(store: Store) -> float:
    seconds, micros = await store.connection.call("TIME")
    return float(seconds + micros / 1e6)
