"""Subscriptions, changed lists and logs pass the MCP gate, whatever the era on each side."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import mcp_types
import pytest
from fastmcp.server.middleware import Middleware
from mcp import Client, MCPError

from nodgate.commands.mcp import changes, proxy
from nodgate.commands.mcp.upstream import Upstream, transport_to
from tests.api.test_mcp_command import CLIENTS, connected, listening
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
async def gate():
    """Makes a gate in front of a command. No tool is called, so it needs no nodgate."""
    async with AsyncExitStack() as stack:

        def make(*arguments, program="news_server.py", tokens=None):
            command = [sys.executable, str(ROOT / "tests/api" / program), *arguments]
            upstream = Upstream(transport_to(command))
            stack.push_async_callback(upstream.close)
            return proxy.build(upstream, Middleware(), tokens)

        yield make


@asynccontextmanager
async def reading(gate, era, **options):
    reader = Reader()
    async with Client(
        gate._mcp_server, mode=era, message_handler=reader.hear, **options
    ) as reader.client:
        yield reader


@pytest.mark.parametrize(("era", "server"), [(OLD, "either"), (NEW, "either"), (NEW, "old")])
async def test_updates_and_changed_lists_reach_a_subscriber(gate, era, server):
    async with reading(gate(server), era) as ana:
        async with ana.subscribed("news://rates"):
            asked = await ana.do("weather-rates")
            assert asked == ([] if (era, server) == (NEW, "either") else ["news://rates"])
            assert await ana.next() == "news://rates"
            await ana.do("lists")
            assert {await ana.next() for _ in LISTS} == LISTS
        async with ana.subscribed("news://weather"):
            assert "news://rates" not in await ana.do("rates-weather")
            assert await ana.next() == "news://weather"


async def test_clients_of_both_eras_share_a_server_and_each_hears_its_own(gate):
    tokens = proxy._Tokens(",".join(f"{name}:{token}" for name, token in CLIENTS.items()))
    ana, zed = Reader(), Reader()
    async with (
        listening(gate(tokens=tokens)) as url,
        connected(url, "ana", OLD, message_handler=ana.hear) as ana.client,
        connected(url, "zed", NEW, message_handler=zed.hear) as zed.client,
        ana.subscribed("news://rates"),
    ):
        async with zed.subscribed("news://weather"):
            await zed.do("weather-rates")
            assert (await ana.next(), await zed.next()) == ("news://rates", "news://weather")
            await zed.do("lists")
            for reader in (ana, zed):
                assert {await reader.next() for _ in LISTS} == LISTS
        await zed.do("rates")
        assert await ana.next() == "news://rates"


async def test_a_subscription_lasts_until_its_last_subscriber_leaves(gate):
    shared = gate()
    async with reading(shared, OLD) as ana, reading(shared, OLD) as zed:
        async with ana.subscribed("news://rates"):
            async with zed.subscribed("news://rates"):
                pass
            assert await zed.do("rates") == ["news://rates"]
            assert await ana.next() == "news://rates"
        assert (await ana.do("rates"), zed.news.empty()) == ([], True)


@pytest.mark.parametrize("era", [OLD, NEW])
async def test_a_server_that_is_started_again_gets_the_subscriptions_again(gate, era):
    async with reading(gate(), era) as ana, ana.subscribed("news://rates"):
        with pytest.raises(MCPError):
            await ana.do("die")
        async with asyncio.timeout(30):
            while ana.news.empty():
                with suppress(MCPError):
                    await ana.do("rates")
        assert await ana.next() == "news://rates"


async def test_a_refusal_is_passed_back(gate):
    async with reading(gate(), OLD) as ana:
        for _ in range(2):
            with pytest.raises(MCPError, match="Not for you"):
                await ana.client.subscribe_resource("news://secret")
        with pytest.raises(MCPError) as malformed:
            await ana.client.session.send_request(
                mcp_types.SubscribeRequest.model_construct(params=mcp_types.RequestParams()),
                mcp_types.EmptyResult,
            )
        assert malformed.value.error.code == mcp_types.INVALID_PARAMS
    async with reading(gate(program="odd_server.py"), OLD) as ana:
        assert not ana.client.server_capabilities.resources.subscribe
        with pytest.raises(MCPError, match="takes no subscriptions"):
            await ana.client.subscribe_resource("news://rates")


async def test_sessions_that_come_and_go_do_not_push_a_subscriber_out(gate, monkeypatch):
    monkeypatch.setattr(changes, "MAX_SESSIONS", 2)
    shared = gate()
    async with reading(shared, OLD) as ana, ana.subscribed("news://rates"):
        for _ in range(3):
            async with reading(shared, OLD) as visitor:
                await visitor.do("rates-lists")
            assert {await ana.next() for _ in range(4)} == {"news://rates", *LISTS}


@pytest.mark.parametrize("era", [OLD, NEW])
async def test_logs_reach_the_client_at_its_level(gate, era):
    logs = asyncio.Queue()
    async with reading(gate(), era, logging_callback=logs.put, log_level="error") as ana:
        if era == OLD:
            await ana.client.set_logging_level("error")
        assert await ana.do("log") == (["logs from error"] if era == OLD else [])
        line = await asyncio.wait_for(logs.get(), 30)
    assert (line.level, line.logger, line.data["msg"]) == ("error", "desk", "an error")
