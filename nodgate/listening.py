"""The HTTP port."""

import asyncio
import socket
from contextlib import AsyncExitStack, suppress

from aiohttp import web

from handlers.transports import ACK_SECONDS
from store.errors import NodgateError

BACKLOG = 1024
SETTLE_SECONDS = 0.01


async def listen(stack: AsyncExitStack, routes: list[web.RouteDef], host: str, port: int) -> int:
    """Serve the routes until the stack closes. Returns the port, which 0 leaves to the system."""
    app = web.Application(client_max_size=2**21)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=ACK_SECONDS)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    # The clean-up would wait its whole time-out for a connection that was still being set up.
    stack.push_async_callback(asyncio.sleep, SETTLE_SECONDS)
    loop, protocol = asyncio.get_running_loop(), runner.server
    assert protocol
    try:
        server = await loop.create_server(protocol, host, port, backlog=BACKLOG)
    except OSError as error:
        raise NodgateError(
            f"Cannot listen on {host}:{port} ({error.strerror}); set PORT or HOST."
        ) from error
    stack.callback(server.close)
    for listener in server.sockets:
        _accept_eagerly(stack, stack.enter_context(listener.dup()), protocol)
    return int(server.sockets[0].getsockname()[1])


def _accept_eagerly(stack: AsyncExitStack, listener: socket.socket, protocol: web.Server) -> None:
    """Take every connection that waits.

    uvloop takes one in each turn of the loop. In a burst, each press would then wait for the tools
    of all those before it, and the last would miss Slack's 3 seconds.
    """
    loop = asyncio.get_running_loop()
    opening: set[asyncio.Task[None]] = set()

    async def open_one(connection: socket.socket) -> None:
        with suppress(OSError):
            await loop.connect_accepted_socket(protocol, connection)

    def accept() -> None:
        with suppress(OSError):  # None waits; any other trouble, the loop's own accept meets too.
            for _ in range(BACKLOG):
                task = loop.create_task(open_one(listener.accept()[0]))
                opening.add(task)
                task.add_done_callback(opening.discard)

    listener.setblocking(False)
    loop.add_reader(listener, accept)
    stack.callback(loop.remove_reader, listener)
