"""The way to Redis, with the driver's errors translated."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import (
    AskError,
    AuthenticationError,
    ClusterDownError,
    MasterDownError,
    MovedError,
    NoPermissionError,
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisError,
    ResponseError,
    TryAgainError,
)

from store.errors import CommandRefusedError, NodgateError, StoreUnavailableError
from store.redis.failover import PrimaryFinder
from store.redis.pipelining import Command, Pipelining
from store.redis.url import RedisUrl

Argument = str | int | float

CONFIRM_TIME = timedelta(seconds=1)
QUEUE_TIME = timedelta(seconds=10)
REPLY_TIME = timedelta(seconds=5)
ALONE_FOR = timedelta(seconds=10)
"""How long a server that has no replicas is taken to have none."""
_PASSING = re.compile(r"\b(BUSY|LOADING|MISCONF|NOREPLICAS|OOM|READONLY|UNBLOCKED)\b")
_REDIRECTED = object()
_UNCONFIRMED = (
    "Too few of Redis's replicas confirm writes ({cause}), so no tool starts; "
    "bring a replica back, or set min_replicas=0 in REDIS_URL."
)


class UnconfirmedError(StoreUnavailableError):
    """Redis works, but a failover now could forget a write. The write may have landed."""


class Connection:
    """Sends each command once. Only the caller knows whether a resend is safe."""

    def __init__(self, address: RedisUrl, client: Redis | None = None) -> None:
        self._primary, self._min_replicas = PrimaryFinder(address, client), address.min_replicas
        # The pool serves its waiters in no fixed order, and a lease's renewal must not starve.
        self._queue = asyncio.Semaphore(self._primary.client.connection_pool.max_connections)
        self._confirming = asyncio.Semaphore(2)
        self._unconfirmed_until = self._alone_until = 0.0
        self._pipelining = Pipelining(self._send_all)

    @classmethod
    def to(cls, url: str) -> "Connection":
        return cls(RedisUrl.parse(url))

    @classmethod
    def in_memory(cls) -> "Connection":
        """A stand-in that forgets everything with this process, for the demo alone."""
        from fakeredis import FakeAsyncRedis

        client = FakeAsyncRedis(decode_responses=True, protocol=2, max_connections=10_000)
        return cls(RedisUrl.parse("redis://memory?min_replicas=0"), client)

    async def call(self, name: str, *args: Argument) -> Any:
        reply = await self._pipelining.call(_command(name, *args))
        return await self.call_alone(name, *args) if reply is _REDIRECTED else reply

    async def call_alone(self, name: str, *args: Argument) -> Any:
        """On a connection of its own, as a command that blocks needs."""

        async def send(client: Redis) -> Any:
            (reply,) = await _exchange(client, _command(name, *args))
            if isinstance(reply, Exception):
                raise reply
            return reply

        return await self._send(send)

    async def run(
        self, script: str, keys: Sequence[str], args: Sequence[Argument], *, durable: bool = False
    ) -> Any:
        """Run a script. With `durable`, raise UnconfirmedError unless replicas have its writes."""
        if durable and (replicas := await self.replicas_needed()):
            return await self._confirmed(
                _command("EVAL", script, len(keys), *keys, *args), replicas
            )
        try:
            return await self.call("EVALSHA", _digest(script), len(keys), *keys, *args)
        except CommandRefusedError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
        return await self.call("EVAL", script, len(keys), *keys, *args)

    @property
    def may_need_replicas(self) -> bool:
        return self._min_replicas != 0

    async def replicas_needed(self) -> int:
        """As REDIS_URL says; otherwise one, from the time that the server is seen to have any."""
        if self._min_replicas is None and time.monotonic() >= self._alone_until:
            with suppress(CommandRefusedError):  # Hosted servers may forbid it; start-up says so.
                # Online, because a backup in progress passes for a replica too.
                facts = (await self.call("INFO", "replication")).values()
                if any(isinstance(fact, dict) and fact.get("state") == "online" for fact in facts):
                    self._min_replicas = 1
            self._alone_until = time.monotonic() + ALONE_FOR.total_seconds()
        return self._min_replicas or 0

    async def close(self) -> None:
        await self._primary.close()

    async def _confirmed(self, command: Command, replicas: int) -> Any:
        async def send(client: Redis) -> Any:
            # Together, because WAIT speaks only of the writes of its own connection.
            wait = _command("WAIT", replicas, CONFIRM_TIME // timedelta(milliseconds=1))
            result, count = await _exchange(client, command, wait)
            if isinstance(result, Exception):
                raise result
            if isinstance(count, Exception) or count < replicas:
                self._unconfirmed_until = time.monotonic() + CONFIRM_TIME.total_seconds()
                self._primary.mark_stale(client)  # It may be deposed, and not know yet.
                cause = count if isinstance(count, Exception) else f"{count} of {replicas}"
                raise UnconfirmedError(_UNCONFIRMED.format(cause=cause))
            return result

        # Few wait at once, and none just after a failure, so that acks still find a connection.
        async with self._confirming:
            if time.monotonic() < self._unconfirmed_until:
                raise UnconfirmedError(_UNCONFIRMED.format(cause="as just seen"))
            return await self._send(send)

    async def _send_all(self, commands: list[Command]) -> list[Any]:
        async def send(client: Redis) -> list[Any]:
            replies = await _exchange(client, *commands)
            return [self._checked(client, reply) for reply in replies]

        replies: list[Any] = await self._send(send)
        return replies

    def _checked(self, client: Redis, reply: object) -> object:
        if isinstance(reply, MovedError):
            return _REDIRECTED
        return self._failure(client, reply) if isinstance(reply, Exception) else reply

    async def _send(self, send: Callable[[Redis], Awaitable[Any]], redirects: int = 2) -> Any:
        client = self._primary.client
        try:
            client = await self._primary.find()
            async with asyncio.timeout(QUEUE_TIME.total_seconds()) as limit, self._queue:
                # One time-out for the exchange costs far less than the driver's for each read.
                limit.reschedule(asyncio.get_running_loop().time() + REPLY_TIME.total_seconds())
                return await _cancellably(send(client))
        except MovedError as moved:
            if not redirects:
                raise _translated(moved) from moved
            self._primary.follow(moved.host, moved.port)
            return await self._send(send, redirects - 1)
        except (RedisError, OSError) as error:
            raise self._failure(client, error) from error

    def _failure(self, client: Redis, error: Exception) -> NodgateError:
        if not (_is_refusal(error) or isinstance(error, OutOfMemoryError)):
            self._primary.mark_stale(client)
        failure = _translated(error)
        failure.__cause__ = error
        return failure


def _command(name: str, *args: Argument) -> Command:
    """Encode the arguments now, so that one that cannot be fails no other command of its trip."""
    return (name, *(arg.encode() if isinstance(arg, str) else arg for arg in args))


async def _exchange(client: Redis, *commands: Command) -> list[Any]:
    """Send the commands in one round trip. Returns a reply or a ResponseError for each."""
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return await pipeline.execute(raise_on_error=False)


async def _cancellably(call: Awaitable[Any]) -> Any:
    """On Python 3.11 the driver swallows a cancellation that comes just as it has sent."""
    task = asyncio.current_task()
    before = task.cancelling() if task else 0
    result = await call
    if task and task.cancelling() > before:
        raise asyncio.CancelledError
    return result


@cache
def _digest(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()


def _is_refusal(error: Exception) -> bool:
    """Whether Redis objects to the command itself, rather than being unable to serve for now."""
    passing = AskError | ClusterDownError | MasterDownError | TryAgainError
    if isinstance(error, passing | OutOfMemoryError | ReadOnlyError):
        return False
    return isinstance(error, ResponseError) and not _PASSING.search(str(error))


def _translated(error: Exception) -> NodgateError:
    if isinstance(error, NoPermissionError):
        return CommandRefusedError(f"Redis's ACL forbids what nodgate needs ({error}); allow it.")
    if _is_refusal(error):
        return CommandRefusedError(
            f"Redis refused a command ({error}). If another program wrote that key, give nodgate "
            "a NODGATE_NAMESPACE of its own; otherwise this is a fault in nodgate."
        )
    if isinstance(error, AuthenticationError):
        return StoreUnavailableError("Redis refused the password; check REDIS_URL.")
    if isinstance(error, OutOfMemoryError):
        return StoreUnavailableError("Redis is full; raise its maxmemory.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return StoreUnavailableError(
            f"Redis's certificate is not trusted ({error}); add ?ssl_ca_certs=FILE to REDIS_URL, "
            "or on Heroku ?ssl_cert_reqs=none."
        )
    cause = str(error) or "it does not answer"
    return StoreUnavailableError(f"Cannot use Redis ({cause}); start it, or check REDIS_URL.")
