"""Every command that nodgate needs of Redis, and trying them before it relies on one."""

import asyncio
import secrets
from contextlib import suppress

from store.errors import CommandRefusedError, NodgateError, StoreUnavailableError
from store.redis.connection import Connection

OLDEST = "6.2"
TRIALS = {
    "SET": "KEY 0 EX 60",
    **dict.fromkeys(("GET", "MGET", "EXISTS", "TYPE", "INCR", "HGETALL", "HVALS"), "KEY"),
    "LLEN": "KEY",
    **dict.fromkeys(("EXPIRE", "INCRBY", "BLPOP", "LINDEX", "LPUSH", "RPUSH", "ZSCAN"), "KEY 60"),
    **dict.fromkeys(("HGET", "HMGET", "HDEL", "SADD", "SISMEMBER", "ZREM", "ZSCORE"), "KEY 1"),
    **dict.fromkeys(("HSET", "HSETNX", "HINCRBY", "LRANGE", "LREM", "LTRIM"), "KEY 1 1"),
    **dict.fromkeys(("ZADD", "ZCOUNT", "ZRANGE", "ZRANGEBYSCORE", "ZREVRANGEBYSCORE"), "KEY 1 1"),
    **dict.fromkeys(("HSCAN", "ZMSCORE"), "KEY 0"),
    "XADD": "KEY * field value",
    "XDEL": "KEY 1-1",
    "XRANGE": "KEY (1-1 +",
    "XREVRANGE": "KEY + -",
    "XTRIM": "KEY MINID 1",
    "TIME": "",
    "EVAL": "return 1 KEY",
    "EVALSHA": f"{'0' * 40} 1 KEY",
    "DEL": "KEY",
}
"""With arguments in the newest form that we use. `durability` tries INFO, CONFIG GET and WAIT.
The bot runs without those that only `nodgate erase` uses.

The first makes the key a string that expires, so the others can leave nothing behind.
"""


async def require_all(connection: Connection, prefix: str) -> None:
    """Raise if this Redis is too old, or refuses a command."""
    with suppress(CommandRefusedError):  # The trials find an old server too.
        require_version(str((await connection.call("INFO", "server")).get("redis_version", "")))
    key = f"{prefix}hold:trial:{secrets.token_hex(4)}"
    first, *middle, last = TRIALS
    refusals = [await _try(connection, first, key)]
    if not refusals[0]:
        refusals += await asyncio.gather(*(_try(connection, name, key) for name in middle))
        refusals.append(await _try(connection, last, key))
    if refused := {name: why for name, why in zip(TRIALS, refusals, strict=False) if why}:
        raise NodgateError(
            f"Redis refuses {', '.join(refused)} ({next(iter(refused.values()))}), which nodgate "
            f"needs on the keys {prefix}*; allow that, or use another Redis, {OLDEST} or later."
        )


def require_version(version: str) -> None:
    if () < _numbers(version) < _numbers(OLDEST):
        raise NodgateError(
            f"This is Redis {version}, and nodgate needs {OLDEST} or later, or Valkey; upgrade it, "
            "or name another in REDIS_URL."
        )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdecimal())


async def _try(connection: Connection, name: str, key: str) -> str:
    """Why Redis refuses it, if it does. A full or busy one is refusing nothing for good."""
    try:
        with suppress(StoreUnavailableError):
            await connection.call(name, *TRIALS[name].replace("KEY", key).split())
    except CommandRefusedError as error:
        why = str(error.__cause__)
        # Only a command that Redis takes gets as far as these.
        if not why.startswith(("WRONGTYPE", "No matching script")):
            return why.partition(", with args")[0]
    return ""
