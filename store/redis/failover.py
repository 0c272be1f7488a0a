"""Finding the one server that takes our writes, and finding it again after a failover.

A namespace lives in one hash slot, so even on Cluster there is just one such server. The driver's
Sentinel and Cluster clients are not used, because they have no blocking pool, and the latter
resends commands and cannot send WAIT down the connection that wrote.
"""

import asyncio
from contextlib import suppress
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import AuthenticationError, ConnectionError, RedisError

from store.errors import NodgateError
from store.redis.url import RedisUrl, host_of

POOL_SIZE = 8
"""Two replicas and a few commands fit in the 20 connections of Heroku's smallest plan."""
SMALLEST_POOL = 6
"""Three lane runners block on one each, and two may wait for Redis's replicas."""


def client_for(url: str, *, seconds: float | None = None) -> Redis:
    """A client that never resends. It connects when it is first used."""
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=POOL_SIZE,
            timeout=None,  # Connection has its own.
            socket_timeout=seconds,
            socket_connect_timeout=seconds or 2,
            decode_responses=True,
            protocol=2,
        )
        pool.connection_class(**pool.connection_kwargs)  # Or a wrong option would surface later.
    except (ValueError, TypeError, RedisError) as error:
        raise NodgateError(f"REDIS_URL has an option that cannot be used ({error}).") from error
    if pool.max_connections < SMALLEST_POOL:
        raise NodgateError(f"max_connections in REDIS_URL must be {SMALLEST_POOL} or more.")
    return Redis.from_pool(pool)


class PrimaryFinder:
    def __init__(self, address: RedisUrl, client: Redis | None = None) -> None:
        self._address, self._hosts = address, list(address.hosts)
        self._host = self._hosts[0]
        self.client = client or client_for(address.url(self._host))
        self._clients = {self._host: self.client}
        self._stale = bool(address.arrangement)
        self._searching: asyncio.Task[None] | None = None

    async def find(self) -> Redis:
        """Raises the driver's errors. Those who ask at once share one search."""
        if self._stale:
            if not self._searching or self._searching.done():
                self._searching = asyncio.create_task(self._search())
                self._searching.add_done_callback(lambda t: t.cancelled() or t.exception())
            await asyncio.shield(self._searching)
        return self.client

    def mark_stale(self, client: Redis) -> None:
        """Search again before the next command, because this server failed one."""
        if client is self.client and self._address.arrangement:
            self._stale = True

    def follow(self, name: str, port: int) -> None:
        """Go where a Cluster node says that our slot is. No name means that node's own."""
        if self._address.arrangement != "cluster":
            raise NodgateError("This Redis is a Cluster; begin REDIS_URL with redis+cluster://.")
        self._use(host_of(name or self._host.rpartition(":")[0].strip("[]"), port))
        if self._host not in self._hosts:
            self._hosts.append(self._host)

    async def close(self) -> None:
        if self._searching:
            self._searching.cancel()
        for client in self._clients.values():
            await client.aclose()

    def _use(self, host: str) -> None:
        if host not in self._clients:
            self._clients[host] = client_for(self._address.url(host))
        self._host, self.client = host, self._clients[host]

    async def _search(self) -> None:
        ask = self._ask_sentinel if self._address.arrangement == "sentinel" else self._ask_node
        # Each search starts with another host, so that one which is cut off cannot keep us.
        self._hosts.append(self._hosts.pop(0))
        for host in (hosts := list(self._hosts)):
            try:
                self._use(await ask(host))
                break
            except (RedisError, OSError):
                if host == hosts[-1]:
                    raise
        self._stale = False

    async def _ask_sentinel(self, host: str) -> str:
        question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._address.service)
        try:
            found = await _ask(self._address.sentinel_url(host, signed_in=False), *question)
        except AuthenticationError:
            found = await _ask(self._address.sentinel_url(host, signed_in=True), *question)
        if not found:
            raise ConnectionError(f"Sentinel knows no service {self._address.service}")
        return host_of(*found)

    async def _ask_node(self, host: str) -> str:
        """Any node that answers will do, since it redirects us."""
        await _ask(self._address.url(host), "PING")
        return host


async def _ask(url: str, *command: str) -> Any:
    client = client_for(url, seconds=1)
    try:
        return await client.execute_command(*command)  # type: ignore[no-untyped-call]
    finally:
        with suppress(RedisError, OSError):
            await client.aclose()
