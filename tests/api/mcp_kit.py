"""The MCP gate in this process, on streams or on HTTP, and ways to reach it."""

import asyncio
import re
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta

import httpx2
from aiohttp import web
from mcp import Client
from mcp.client._memory import InMemoryTransport
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.memory import create_client_server_memory_streams

from nodgate.client.connection import Connection
from nodgate.commands.mcp.earlier import EarlierCalls
from nodgate.commands.mcp.gate import Gate
from nodgate.commands.mcp.http import Endpoint, read_tokens
from nodgate.commands.mcp.relay import Relay
from tests.api.kit import TOKENS

CLIENTS = {"ana": "ana-0123456789abcdef", "zed": "zed-0123456789abcdef"}
MCP_TOKENS = ",".join(f"{name}:{token}" for name, token in CLIENTS.items())


def in_memory(server):
    """A way to a server of FastMCP's or of the SDK's."""
    return lambda: InMemoryTransport(getattr(server, "_mcp_server", server))


class Gates(AsyncExitStack):
    """Makes gates that ask the bot at `url`, and stops them."""

    def __init__(self, url=None, prefix=""):
        super().__init__()
        self.url, self.prefix, self.last = url, prefix, None
        self.place = None
        """Set it for each gate to be the last one, started again."""

    def _relay(self, server, wait):
        connection = Connection(self.url, TOKENS["ci"])
        self.last = gate = Gate(
            connection,
            EarlierCalls(connection, self.place or f"place{id(connection)}"),
            {"channel": "COPS"},
            dict.fromkeys(("", *CLIENTS)),
            prefix=self.prefix,
            wait=timedelta(seconds=wait),
        )
        relay = Relay(server, gate.call_tool)

        @self.push_async_callback
        async def stop():
            for call in gate._unfinished:  # Or its thread would read on.
                call.withdraw("The test is over.")
            await gate.close()
            await relay.close()

        return relay

    @asynccontextmanager
    async def streams(self, server, wait=30):
        """A transport for the SDK's client, as stdio is."""
        async with create_client_server_memory_streams() as (ours, theirs):
            serving = asyncio.create_task(self._relay(server, wait).serve(*theirs))
            try:
                yield ours
            finally:
                await ours[1].aclose()
                await serving

    async def http(self, server, wait=30):
        """Gives the URL."""
        runner = Endpoint(self._relay(server, wait), read_tokens(MCP_TOKENS)).runner()
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


@asynccontextmanager
async def over_http(url, name="ana", **headers):
    headers["Authorization"] = f"Bearer {CLIENTS[name]}"
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


def connected(url, name, era, **options):
    return Client(over_http(url, name), mode=era, **options)


def text(result):
    return result.content[0].text


def ticket_in(told):
    """The argument that the gate asks to add, if any."""
    return dict(re.findall(r"(nodgate_ticket)\W+(\w+)", told))


async def answer(client, tool, arguments=None):
    """Retry as a model would."""
    while (told := text(result := await client.call_tool(tool, arguments))).startswith("Still w"):
        arguments = (arguments or {}) | ticket_in(told)
    return result
