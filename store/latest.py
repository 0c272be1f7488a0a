"""Values of which only the latest matters, and only for a while.

They are overwritten without a check of versions, so nothing that a promise needs belongs here.
"""

from datetime import timedelta

from store.database import Store


async def put(store: Store, name: str, value: str, keep: timedelta) -> None:
    await store.call("SET", f"latest:{name}", value, "EX", int(keep.total_seconds()))


async def get(store: Store, name: str) -> str:
    return str(await store.call("GET", f"latest:{name}") or "")


async def drop(store: Store, name: str) -> None:
    await store.call("DEL", f"latest:{name}")
