"""The HTTP port."""

import os
from contextlib import AsyncExitStack

from aiohttp import web

from handlers.api.routes import LARGEST_BODY
from handlers.inbound.transports import ACK_TIME
from store.errors import NodgateError

BACKLOG = 1024


async def listen(stack: AsyncExitStack, routes: list[web.RouteDef], host: str, port: int) -> int:
    """Serve the routes until the stack closes. Returns the port, which 0 leaves to the system."""
    app = web.Application(client_max_size=LARGEST_BODY)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=ACK_TIME.total_seconds())
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host, port, backlog=BACKLOG).start()
    except OSError as error:
        # The loop's own message repeats the address. A failed look-up has a negative number.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise NodgateError(
            f"Cannot listen on {host}:{port} ({cause}); set PORT or HOST."
        ) from error
    return int(runner.addresses[0][1])
