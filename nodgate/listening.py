"""The HTTP port."""

import asyncio
import os
import select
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
    assert runner.server
    acceptor = _Acceptor(runner.server)
    try:
        server = await asyncio.get_running_loop().create_server(
            acceptor.first, host, port, backlog=BACKLOG
        )
    except OSError as error:
        # The loop's own message repeats the address. A failed look-up has a negative number.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise NodgateError(
            f"Cannot listen on {host}:{port} ({cause}); set PORT or HOST."
        ) from error
    for listener in server.sockets:
        acceptor.watch(stack.enter_context(listener.dup()))
    stack.callback(server.close)
    return int(server.sockets[0].getsockname()[1])


class _Acceptor:
    """Takes every connection that waits, whenever the loop takes one.

    uvloop takes only one in each of its turns. In a burst, each press would then wait for the tools
    of all those before it, and the last would miss Slack's 3 seconds.
    """

    def __init__(self, protocol: web.Server) -> None:
        self._protocol = protocol
        self._opening: set[asyncio.Task[None]] = set()
        self._listeners: dict[int, socket.socket] = {}
        self._waiting = select.poll()

    def watch(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        self._listeners[listener.fileno()] = listener
        self._waiting.register(listener, select.POLLIN)

    def first(self) -> asyncio.Protocol:
        for number, _ in self._waiting.poll(0):
            listener = self._listeners[number]
            with suppress(OSError):  # None waits; any other trouble, the loop meets too.
                for _ in range(BACKLOG):
                    task = asyncio.create_task(self._open(listener.accept()[0]))
                    self._opening.add(task)
                    task.add_done_callback(self._opening.discard)
        return self._protocol()

    async def _open(self, connection: socket.socket) -> None:
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection)
