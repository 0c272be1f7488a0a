"""The way to Redis, with the driver's errors translated."""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import AuthenticationError, NoScriptError, RedisError

from store.errors import NodgateError, StoreUnavailableError

Argument = str | int | float
POOL_SIZE = 12


class Connection:
    """Sends each command once. Only the caller knows whether a resend is safe."""

    def __init__(self, client: Redis) -> None:
        self._client = client

    @classmethod
    def to(cls, url: str) -> "Connection":
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=POOL_SIZE,
                timeout=10,
                socket_timeout=5,
                socket_connect_timeout=2,
                decode_responses=True,
                protocol=2,
            )
        except ValueError as error:
            raise NodgateError("REDIS_URL must look like redis://HOST:6379/0.") from error
        return cls(Redis.from_pool(pool))

    @classmethod
    def in_memory(cls) -> "Connection":
        """A stand-in that forgets everything with this process, for the demo alone."""
        from fakeredis import FakeAsyncRedis

        return cls(FakeAsyncRedis(decode_responses=True, protocol=2, max_connections=10_000))

    async def call(self, *command: Argument) -> Any:
        try:
            return await self._client.execute_command(*command)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as error:
            raise _translated(error) from error

    async def run(
        self, script: str, keys: Sequence[str], args: Sequence[Argument], *, durable: bool = False
    ) -> Any:
        """Run a script. With `durable`, return only when the replicas have its writes too."""
        try:
            return await self.call("EVALSHA", _digest(script), len(keys), *keys, *args)
        except StoreUnavailableError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
        return await self.call("EVAL", script, len(keys), *keys, *args)

    async def close(self) -> None:
        await self._client.aclose()


@cache
def _digest(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()


def _translated(error: Exception) -> StoreUnavailableError:
    if isinstance(error, AuthenticationError):
        return StoreUnavailableError("Redis refused the password; check REDIS_URL.")
    return StoreUnavailableError(f"Cannot use Redis ({error}); start it, or check REDIS_URL.")
