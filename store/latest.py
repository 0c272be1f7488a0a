"""Values of which only the latest matters, and only for a while. `kind` starts their keys.

They are overwritten without a check of versions, so nothing that a promise needs belongs here.
"""

from datetime import timedelta

from store.database import Store

_MILLISECOND = timedelta(milliseconds=1)


async def put(store: Store, name: str, value: str, keep: timedelta, kind: str = "latest") -> None:
    await store.call("SET", f"{kind}:{name}", value, "PX", max(1, keep // _MILLISECOND))


async def get(store: Store, name: str, kind: str = "latest") -> str:
    return str(await store.call("GET", f"{kind}:{name}") or "")


async def drop(store: Store, name: str, kind: str = "latest") -> None:
    await store.call("DEL", f"{kind}:{name}")
