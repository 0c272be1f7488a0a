"""Subscriptions, changed lists and logs pass the MCP gate, whatever the era on each side."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import mcp_types
import pytest
from mcp import Client, MCPError

from nodgate.commands.mcp.upstream import transport_to
from tests.api.mcp_kit import Gates, connected
from tests.support.world import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]
OLD, NEW = "legacy", "2026-07-28"
LISTS = {f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources")}


class Reader:
    """A client of either era, and the news that it has had."""

    def __init__(self):
        self.news, self.client = asyncio.Queue(), None

    async def hear(self, message):
        if isinstance(message, mcp_types.ResourceUpdatedNotification):
            self.news.put_nowait(message.params.uri)
        elif getattr(message, "method", None) in LISTS:
            self.news.put_nowait(message.method)

    async def next(self):
        return await asyncio.wait_for(self.news.get(), 30)

    async def do(self, names):
        """Returns the subscriptions that the server has from the handshake era."""
        return json.loads((await self.client.read_resource(f"do://{names}")).contents[0].text)

    @asynccontextmanager
    async def subscribed(self, uri):
        if self.client.protocol_version == NEW:
            lists = {f"{kind}_list_changed": True for kind in ("tools", "prompts", "resources")}
            async with self.client.listen(resource_subscriptions=[uri], **lists):
                yield
        else:
            assert self.client.server_capabilities.resources.subscribe
            await self.client.subscribe_resource(uri)
            yield
            await self.client.unsubscribe_resource(uri)


@pytest.fixture
async def gates():
    """No tool is called, so they need no bot."""
    async with Gates() as made:
        yield made


def news(*arguments):
    return transport_to([sys.executable, str(ROOT / "tests/api/news_server.py"), *arguments])


@asynccontextmanager
async def reading(gates, era, *arguments, **options):
    reader = Reader()
    async with Client(
        gates.streams(news(*arguments)), mode=era, message_handler=reader.hear, **options
    ) as reader.client:
        yield reader


@pytest.mark.parametrize(("era", "server"), [(OLD, "either"), (NEW, "either"), ("auto", "old")])
async def test_updates_and_changed_lists_reach_a_subscriber(gates, era, server):
    async with reading(gates, era, server) as ana:
        async with ana.subscribed("news://rates"):
            asked = await ana.do("weather-rates")
            assert asked == ([] if (era, server) == (NEW, "either") else ["news://rates"])
            assert await ana.next() == "news://rates"
            await ana.do("lists")
            assert {await ana.next() for _ in LISTS} == LISTS
        async with ana.subscribed("news://weather"):
            assert "news://rates" not in await ana.do("rates-weather")
            assert await ana.next() == "news://weather"


@pytest.mark.parametrize("era", [OLD, NEW])
async def test_clients_that_share_a_token_each_hear_their_own(gates, era):
    url, ana, zed = await gates.http(news()), Reader(), Reader()
    async with (
        connected(url, "ana", era, message_handler=ana.hear) as ana.client,
        connected(url, "ana", era, message_handler=zed.hear) as zed.client,
        ana.subscribed("news://rates"),
        zed.subscribed("news://weather"),
    ):
        for reader in (zed, ana):
            await reader.do("weather-rates")
        assert (await ana.next(), await zed.next()) == ("news://rates", "news://weather")


async def test_a_server_that_is_started_again_gets_the_session_again(gates):
    async with reading(gates, OLD) as ana, ana.subscribed("news://rates"):
        with pytest.raises(MCPError, match="Not for you"):
            await ana.client.subscribe_resource("news://secret")
        await ana.client.set_logging_level("error")
        with pytest.raises(MCPError):
            await ana.do("die")
        assert await ana.do("rates") == ["logs from error", "news://rates"]
        assert await ana.next() == "news://rates"


@pytest.mark.parametrize("era", [OLD, NEW])
async def test_logs_reach_the_client_unchanged(gates, era):
    logs, url = asyncio.Queue(), await gates.http(news())
    async with connected(url, "ana", era, logging_callback=logs.put, log_level="info") as client:
        await client.read_resource("do://log")
        line = await asyncio.wait_for(logs.get(), 30)
    assert (line.level, line.logger, line.data) == ("info", "desk", "an info")
