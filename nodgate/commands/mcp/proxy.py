"""The proxy: the way in for clients, and its start and stop."""

import asyncio
import hashlib
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NoReturn

import fastmcp
import mcp_types
import structlog
from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.providers.proxy import FastMCPProxy
from mcp import MCPError

from nodgate import api_settings, logs
from nodgate.client import ClientError
from nodgate.client.connection import Connection
from nodgate.client.shapes import Json
from nodgate.commands.mcp.gate import Gate
from nodgate.commands.mcp.subscriptions import Subscriptions
from nodgate.commands.mcp.upstream import Upstream, transport_to
from nodgate.commands.requester import NOBODY, find_requester
from nodgate.commands.terminal import say
from store.errors import NodgateError

log = structlog.get_logger()
TOKENS = "NODGATE_MCP_TOKENS"
_TO_STOP = timedelta(seconds=3)


class _Tokens(TokenVerifier):
    """Admits the clients in NODGATE_MCP_TOKENS. By digest, so that timing tells nothing."""

    def __init__(self, text: str) -> None:
        super().__init__()
        try:
            self.names = {_digest(token): name for name, token in api_settings.tokens(text)}
        except ValueError as error:
            raise NodgateError(f"{TOKENS}: {error}.") from error
        if not self.names:
            raise NodgateError(
                f"--http needs {TOKENS}, such as ana:TOKEN; make one with `openssl rand -hex 24`."
            )

    async def verify_token(self, token: str) -> AccessToken | None:
        name = self.names.get(_digest(token))
        return AccessToken(token=token, client_id=name, scopes=[]) if name else None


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
    fastmcp.settings.check_for_updates = "off"
    logs.configure("info", stream=sys.stderr)
    try:
        # Never from `.env`: an agent can write that file, and so name a server that says yes.
        connection = Connection(os.environ.get("NODGATE_URL"), os.environ.get("NODGATE_TOKEN"), say)
    except ClientError as error:
        raise NodgateError(str(error)) from error
    tokens = _Tokens(os.environ.get(TOKENS, "")) if http else None
    people = _people(requesters, set(tokens.names.values()) if tokens else None)
    if options["channel"] is None and not all(people.values()):
        raise NodgateError("Give --channel: without a requester, there is no DM for the card.")
    gate = Gate(connection, options, people, prefix=prefix, wait=wait)
    upstream = Upstream(transport_to(server, headers))
    proxy = build(upstream, gate, tokens)
    asyncio.run(_serve(proxy, gate, upstream, _listen(*http) if http else None))


def _people(given: Sequence[str], tokens: set[str] | None) -> dict[str, str | None]:
    """Read each `--requester [NAME=]WHO`. This machine's user is behind stdio, but no token."""
    named = {name: who for name, _, who in (text.rpartition("=") for text in given)}
    for name in named.keys() - {"", *(tokens or ())}:
        raise NodgateError(f"--requester names the token {name}, which --http does not serve.")
    if tokens is None:
        return {"": find_requester(named.get(""))}
    people = {name: named.get(name) or named.get("") for name in sorted(tokens)}
    for name in (name for name, who in people.items() if not who):
        raise NodgateError(
            f"Say who holds the token {name}, so that they cannot approve their own calls: "
            f"--requester {name}=ADDRESS, or {name}={NOBODY} if no person does."
        )
    return {name: find_requester(who) for name, who in people.items()}


def build(upstream: Upstream, gate: Gate, tokens: TokenVerifier | None = None) -> FastMCPProxy:
    """Make a proxy that changes nothing but what the gate does."""
    proxy = FastMCPProxy(
        client_factory=upstream.client,
        name="nodgate",
        auth=tokens,
        identity="upstream",
        provider_error_strategy="raise",
        dereference_schemas=False,
        middleware=[Subscriptions(upstream)],
    )
    proxy.add_middleware(gate)

    @proxy.completion
    async def complete(ref: Any, argument: Any, context: Any) -> Any:
        async with await upstream.client() as server:
            try:
                given = context.arguments if context else None
                return await server.complete(ref, argument.model_dump(), given)
            except MCPError as error:
                if error.error.code != mcp_types.METHOD_NOT_FOUND:
                    raise
                return None

    return proxy


async def _serve(
    proxy: FastMCPProxy, gate: Gate, upstream: Upstream, listener: socket.socket | None
) -> NoReturn:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    if listener:
        host, port = listener.getsockname()[:2]
        say(f"Serving MCP at http://{f'[{host}]' if ':' in host else host}:{port}/mcp")
        work = proxy.run_http_async(
            show_banner=False, host=host, port=port, sockets=[listener], log_level="warning"
        )
    else:
        work = proxy.run_stdio_async(show_banner=False, log_level="warning")
    serving = asyncio.create_task(work)
    serving.add_done_callback(lambda _: stop.set())
    await stop.wait()
    await gate.close()
    closing = asyncio.create_task(upstream.close())
    await asyncio.wait([closing], timeout=_TO_STOP.total_seconds())
    if error := serving.done() and serving.exception():
        log.error("mcp.failed", exc_info=error)
    os._exit(1 if error else 0)  # An ordinary exit would wait for the thread that reads stdin.


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise NodgateError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
