"""Reading and rewriting every key, whatever it holds. Only an erasure does that."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from store import audit
from store.database import Store
from store.encoding import group_of
from store.errors import ConflictError

Command = tuple[str | int, ...]
Slot = tuple[str, str]
"""A hash's field and value, a list's position and entry, a set's member and its score if it has
one, or nothing and a string."""

_REWRITTEN = "audit:rewritten"
_APPLY = """
local checks, writes = unpack(cjson.decode(ARGV[1]))
for _, check in ipairs(checks) do
  if tostring(redis.call(unpack(check[1]))) ~= check[2] then return 0 end
end
for _, write in ipairs(writes) do redis.call(unpack(write)) end
return 1
"""
_TAKE_OVER = """
if (redis.call('GET', KEYS[3]) or '') ~= ARGV[2] then return 0 end
for _, row in ipairs(redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+')) do
  redis.call('XADD', KEYS[2], row[1], unpack(row[2]))
end
redis.call('RENAME', KEYS[2], KEYS[1])
redis.call('PERSIST', KEYS[1])
redis.call('SET', KEYS[3], KEYS[2])
return 1
"""
"""KEYS: the trail, its copy, the mark of the last copy. ARGV: the last ID copied, that mark."""


@dataclass(frozen=True)
class Held:
    """A key as it was read."""

    name: str
    kind: str
    slots: list[Slot]


async def everything(store: Store, *, but: tuple[str, ...]) -> AsyncIterator[Held]:
    """Every key that is no stream, and whose name does not start with one of `but`."""
    await store.call("EXISTS", audit.TRAIL)  # In a Cluster, this finds the node that has our keys.
    cursor = None
    while cursor != 0:
        scan = (cursor or 0, "MATCH", f"{store.prefix}*", "COUNT", 1000)
        cursor, found = await store.connection.call("SCAN", *scan)
        names = (name.removeprefix(store.prefix) for name in found)
        for held in await asyncio.gather(*(read(store, n) for n in names if not n.startswith(but))):
            if held.slots:
                yield held


async def read(store: Store, name: str) -> Held:
    slots: list[Slot] = []
    match kind := await store.call("TYPE", name):
        case "string":
            slots = [("", await store.call("GET", name) or "")]
        case "hash":
            slots = [*(await store.call("HGETALL", name)).items()]
        case "list":
            slots = [(str(n), row) for n, row in enumerate(await store.call("LRANGE", name, 0, -1))]
        case "set":
            slots = [(member, "") for member in await store.call("SMEMBERS", name)]
        case "zset":
            flat = await store.call("ZRANGE", name, 0, -1, "WITHSCORES")
            slots = [*zip(flat[::2], flat[1::2], strict=True)]
    return Held(name, kind, slots)


async def replace(store: Store, old: Held, new: Held) -> bool:
    """Put each new slot in the place of the old one, unless any of those has changed meanwhile."""
    checks: list[tuple[Command, str]] = []
    writes: list[Command] = []
    moves = new.name != old.name
    for (slot, value), after in zip(old.slots, new.slots, strict=True):
        if not moves and (slot, value) == after:
            continue
        match old.kind:
            case "string":
                checks.append((("GET", old.name), value))
                writes.append(("SET", new.name, after[1], "KEEPTTL"))
            case "hash":
                checks.append((("HGET", old.name, slot), value))
                writes += [("HSET", new.name, *after)]
                writes += [("HDEL", old.name, slot)] if slot != after[0] else []
            case "list":
                checks.append((("LINDEX", old.name, slot), value))
                writes.append(
                    ("RPUSH", new.name, after[1]) if moves else ("LSET", new.name, *after)
                )
            case "set":
                writes += [("SADD", new.name, after[0]), ("SREM", old.name, slot)]
            case "zset":
                writes += [("ZADD", new.name, value, after[0]), ("ZREM", old.name, slot)]
    if moves and old.kind in ("string", "list"):
        checks += [(("LLEN", old.name), str(len(old.slots)))] if old.kind == "list" else []
    if moves and old.kind in ("string", "list", "hash"):
        life = await store.call("PTTL", old.name)
        writes += [("DEL", old.name), *([("PEXPIRE", new.name, life)] if life > 0 else [])]
    if moves and old.name.startswith("lane:"):
        before, now = old.name.removeprefix("lane:"), new.name.removeprefix("lane:")
        due = f"due:{group_of(before)}"
        writes += [("DEL", f"lease:{before}"), ("ZREM", due, before), ("ZADD", due, 0, now)]
    return await _apply(store, checks, writes)


async def copy_trail(store: Store, rewrite: Callable[[audit.Row], audit.Fields]) -> None:
    """Put a rewritten copy in the trail's place, under the same IDs, while commits go on.

    A stream's entry cannot be changed, and the bytes of a deleted one stay in Redis and its dumps.
    """
    copy, last = f"audit:copy:{secrets.token_hex(8)}", ""
    mark = await store.call("GET", _REWRITTEN) or ""
    async for page in audit.pages(store, audit.TRAIL):
        adds: list[Command] = [
            ("XADD", copy, row[0], *(text for pair in rewrite(row).items() for text in pair))
            for row in page
        ]
        is_there = [(("EXISTS", copy), "1" if last else "0")]
        if not await _apply(store, [*is_there], [*adds, ("EXPIRE", copy, 3600)]):
            raise ConflictError("Redis has lost the copy of the trail. Erase again.")
        last = page[-1][0]
    keys = [store.prefix + key for key in (audit.TRAIL, copy, _REWRITTEN)]
    if last and not await store.connection.run(_TAKE_OVER, keys, [last, mark]):
        await store.call("DEL", copy)
        raise ConflictError("Another erasure has rewritten the trail meanwhile. Erase again.")


async def _apply(store: Store, checks: list[tuple[Command, str]], writes: list[Command]) -> bool:
    def whole(command: Command) -> list[str]:
        return [str(command[0]), f"{store.prefix}{command[1]}", *map(str, command[2:])]

    plan = [[(whole(read), value) for read, value in checks], [*map(whole, writes)]]
    keys = {f"{store.prefix}{write[1]}" for write in writes}
    return bool(await store.connection.run(_APPLY, [*keys], [json.dumps(plan, ensure_ascii=False)]))
