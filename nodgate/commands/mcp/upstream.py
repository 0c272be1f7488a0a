"""Reaching the MCP server behind the gate: a command that it starts, or a URL."""

import asyncio
import os
import shutil
import string
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import mcp_types
from fastmcp.client.transports import (
    ClientTransport,
    SSETransport,
    StdioTransport,
    StreamableHttpTransport,
    infer_transport,
)
from fastmcp.server.dependencies import get_access_token, get_context
from fastmcp.server.providers.proxy import ProxyClient, StatefulProxyClient
from mcp import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from nodgate.commands.mcp.changes import Changes
from store.errors import NodgateError

_TO_ANSWER_A_PING = timedelta(seconds=5)


class Upstream:
    """Keeps a connection for each token, so that the server's session outlasts a request."""

    def __init__(self, transport: ClientTransport) -> None:
        self._transport = transport
        self._kept: dict[str, ProxyClient[Any]] = {}
        self._changes: defaultdict[str, Changes] = defaultdict(Changes)

    async def client(self) -> ProxyClient[Any]:
        """Give the connection for the request under way, or a new one if the server lost it."""
        name, mode = self._choose()
        kept = self._kept.get(name)
        if kept and not await _is_alive(kept) and self._kept.get(name) is kept:
            del self._kept[name]
            with suppress(Exception):
                await kept.close()  # type: ignore[no-untyped-call]
        if name not in self._kept:
            changes = self._changes[name]
            # A client's headers stay here: its token is not for the server.
            self._kept[name] = changes.client = StatefulProxyClient(
                self._transport,
                mode=mode,
                forward_incoming_headers=False,
                message_handler=changes.deliver,
            )
        return self._kept[name]

    def changes(self) -> Changes:
        """Give the subscribers on the connection for the request under way."""
        return self._changes[self._choose()[0]]

    def _choose(self) -> tuple[str, str]:
        """Name the connection for the request under way, and say how it is to negotiate."""
        token, request = get_access_token(), get_context().request_context
        # An old client gets the era that it would get without the gate. A new one gets the newest
        # that the server speaks, and so does a command that clients of both eras may share.
        is_command = isinstance(self._transport, StdioTransport)
        is_new = request is not None and request.protocol_version in MODERN_PROTOCOL_VERSIONS
        mode = "auto" if is_new or (is_command and token) else "legacy"
        name = "" if is_command else f"{mode} {token.client_id if token else ''}"
        return name, mode

    async def close(self) -> None:
        for changes in list(self._changes.values()):
            await changes.close()
        for kept in list(self._kept.values()):
            with suppress(Exception):
                await kept.close()  # type: ignore[no-untyped-call]


async def _is_alive(client: ProxyClient[Any]) -> bool:
    """Check a kept connection, so that an approved call is not spent on one that has ended."""
    if not client.is_connected() or client.protocol_version is None:
        return True  # It connects when it is used.
    try:
        async with asyncio.timeout(_TO_ANSWER_A_PING.total_seconds()):
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await client.session.send_discover(client.protocol_version)
            else:
                await client.ping()
    except TimeoutError:
        return True  # It may be busy with another call, which closing would break off.
    except MCPError as error:
        return error.error.code == mcp_types.METHOD_NOT_FOUND
    except Exception:
        return False
    return True


def transport_to(server: Sequence[str], headers: Sequence[str] = ()) -> ClientTransport:
    """Reach the server at a URL, or else start it with our environment less our own tokens."""
    if len(server) == 1 and server[0].startswith(("http://", "https://")):
        old = isinstance(infer_transport(server[0]), SSETransport)
        kind = SSETransport if old else StreamableHttpTransport
        return kind(server[0], headers=dict(map(_header, headers)))
    if headers:
        raise NodgateError("--header is for a server at a URL. A command reads the environment.")
    if not shutil.which(server[0]):
        raise NodgateError(f"Cannot run {server[0]}: it is not on PATH, or not executable.")
    env = {name: value for name, value in os.environ.items() if not name.startswith("NODGATE_")}
    return StdioTransport(server[0], list(server[1:]), env=env)


def _header(text: str) -> tuple[str, str]:
    """Read `Name: value`, filling in `$VARIABLE`, which keeps a secret out of the process list."""
    name, colon, value = text.partition(":")
    try:
        if colon and name.strip():
            return name.strip(), string.Template(value).substitute(os.environ).strip()
    except KeyError as error:
        raise NodgateError(f"--header names ${error.args[0]}, which is not set.") from None
    except ValueError:
        pass
    raise NodgateError("Write --header as 'Name: value', with $VARIABLE for a secret, or $$ for $.")
