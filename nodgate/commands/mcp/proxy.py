"""The gate's start and stop."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

import structlog
from aiohttp import web
from mcp import stdio_server

from nodgate import logs
from nodgate.client.connection import Connection
from nodgate.client.shapes import Json
from nodgate.commands.mcp.earlier import EarlierCalls
from nodgate.commands.mcp.gate import Gate, digest
from nodgate.commands.mcp.http import TOKENS, Endpoint, read_tokens
from nodgate.commands.mcp.relay import Relay, Token
from nodgate.commands.mcp.upstream import transport_to
from nodgate.commands.requester import NOBODY, find_requester
from nodgate.commands.terminal import say
from store.errors import NodgateError

log = structlog.get_logger()
_TO_STOP = timedelta(seconds=5)


def run(
    server: Sequence[str],
    headers: Sequence[str],
    options: Json,
    *,
    requesters: Sequence[str],
    prefix: str,
    wait: timedelta,
    http: tuple[str, int] | None,
) -> NoReturn:
    """Serve until the client leaves or a signal comes, and end the process."""
    logs.configure("info", stream=sys.stderr)
    connection = Connection(warn=say)
    connect = transport_to(server, headers)
    tokens = read_tokens(os.environ.get(TOKENS, "")) if http else {}
    people = _people(requesters, {token.name for token in tokens.values()}, connection)
    if http and connection.knows_person and not all(people.values()):
        raise NodgateError("Every client would ask as you. Give the gate its own NODGATE_TOKEN.")
    if options["channel"] is None and not (connection.knows_person or all(people.values())):
        raise NodgateError("Give --channel: without a requester, there is no DM for the card.")
    # On stdio, the client is the process that started the gate.
    where = http or [socket.gethostname(), os.getppid(), os.getcwd(), dict(os.environ), people]
    place = digest([server, headers, prefix, options["channel"], where])
    earlier = EarlierCalls(connection, place, None if http else os.getpid())
    gate = Gate(connection, earlier, options, people, prefix=prefix, wait=wait)
    relay = Relay(connect, gate.call_tool)
    asyncio.run(_serve(relay, gate, tokens, _listen(*http) if http else None))


def _people(
    given: Sequence[str], tokens: set[str], connection: Connection
) -> dict[str, str | None]:
    """Read each `--requester [NAME=]WHO`. This machine's user is behind stdio, but no token."""
    named = {name: who for name, _, who in (text.rpartition("=") for text in given)}
    for name in named.keys() - {"", *tokens}:
        raise NodgateError(f"--requester names the token {name}, which --http does not serve.")
    if not tokens:
        return {"": find_requester(named.get(""), connection)}
    people = {name: named.get(name) or named.get("") for name in sorted(tokens)}
    for name in (name for name, who in people.items() if not who):
        raise NodgateError(
            f"Say who holds the token {name}, so that they cannot approve their own calls: "
            f"--requester {name}=ADDRESS, or {name}={NOBODY} if no person does."
        )
    return {name: find_requester(who, connection) for name, who in people.items()}


async def _serve(
    relay: Relay, gate: Gate, tokens: dict[str, Token], listener: socket.socket | None
) -> NoReturn:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async def serve() -> None:
        if listener:
            await (runner := Endpoint(relay, tokens).runner()).setup()
            await web.SockSite(runner, listener).start()
            host, port = listener.getsockname()[:2]
            say(f"Serving MCP at http://{f'[{host}]' if ':' in host else host}:{port}/mcp")
            await stop.wait()
        else:
            async with stdio_server() as streams:
                await relay.serve(*streams)
                stop.set()

    serving = asyncio.create_task(serve())
    serving.add_done_callback(lambda _: stop.set())
    await stop.wait()
    await gate.close()
    await asyncio.wait([asyncio.create_task(relay.close())], timeout=_TO_STOP.total_seconds())
    if error := serving.done() and serving.exception():
        log.error("mcp.failed", exc_info=error)
    os._exit(1 if error else 0)  # An ordinary exit would wait for the thread that reads stdin.


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise NodgateError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
