"""One round trip of some commands, on a connection that is kept for the next.

The driver's own calls take one from its pool and give it back, which costs more than the trip.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from hiredis import pack_command
from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

Argument = str | int | float


class Command(NamedTuple):
    name: str
    packed: bytes

    @classmethod
    def of(cls, name: str, *args: Argument) -> "Command":
        """Raises for text that cannot be encoded, so that it fails no command beside it."""
        return cls(name, pack_command((*name.split(), *args)))  # type: ignore[arg-type]


class Wire:
    """Keeps as many connections as were ever in use at once. Closing a client closes its own."""

    def __init__(self) -> None:
        self._idle: dict[Redis, list[AbstractConnection]] = defaultdict(list)

    async def exchange(self, client: Redis, *commands: Command) -> list[Any]:
        """A reply or a ResponseError for each command. The driver's other errors are raised."""
        pool, idle = client.connection_pool, self._idle[client]
        link = idle.pop() if idle else await pool.get_connection()  # type: ignore[no-untyped-call]
        try:
            await pool.ensure_connection(link)  # The server may have closed it meanwhile.
            await link.send_packed_command(b"".join(command.packed for command in commands))
            return [await _reply(client, link, command) for command in commands]
        except BaseException:
            await link.disconnect(nowait=True)  # Or unread replies would go to the next commands.
            raise
        finally:
            idle.append(link)


async def _reply(client: Redis, link: Any, command: Command) -> Any:
    try:
        return await client.parse_response(link, command.name)
    except ResponseError as error:
        return error
