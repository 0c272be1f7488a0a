"""The MCP gate in this process, between the official SDK's client and small servers."""

import asyncio
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta

import mcp_types
import pytest
from aiohttp import web
from fastmcp import Context, FastMCP
from fastmcp.client.transports import FastMCPTransport
from fastmcp.exceptions import ToolError
from mcp import Client

from nodgate.client import connection
from nodgate.commands.mcp import gate, proxy
from nodgate.commands.mcp.upstream import Upstream, transport_to
from tests.api.kit import GATES, TOKENS
from tests.api.odd_server import reply_to
from tests.framework.openai_server import listening
from tests.support.world import ROOT

ERAS = pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
PAY = ("pay", {"amount": 5})


@dataclass
class Reason:
    why: str


class Bank:
    def __init__(self):
        self.paid, self.open = [], asyncio.Event()
        self.open.set()
        self.server = server = FastMCP("bank", instructions="Mind the money.")

        @server.tool(annotations={"destructiveHint": True})
        async def pay(amount: int) -> str:
            self.paid.append(amount)
            await self.open.wait()
            if amount < 0:
                raise ToolError("No negative amounts.")
            return f"payment {len(self.paid)}"

        @server.tool
        async def close(ctx: Context) -> str | mcp_types.InputRequiredResult:
            if ctx.request_context.protocol_version < "2026":
                return f"closed: {(await ctx.elicit('Why?', Reason)).data.why}"
            if ctx.input_responses:
                return f"closed: {ctx.input_responses['why'].content['why']}"
            schema = {"type": "object", "properties": {"why": {"type": "string"}}}
            asked = mcp_types.ElicitRequestFormParams(message="Why?", requested_schema=schema)
            requests = {"why": mcp_types.ElicitRequest(params=asked)}
            return mcp_types.InputRequiredResult(input_requests=requests, request_state="1")

        server.resource("bank://rates", name="rates")(lambda: "2%")
        server.prompt(lambda name: f"Hello {name}", name="greet")
        server.completion(lambda ref, argument, context: [f"{argument.value}na"])


@pytest.fixture
async def bank():
    return Bank()


@pytest.fixture
async def gated(api, bank, monkeypatch):
    """Makes a client, not yet connected, of a gate in front of the bank or another server."""
    monkeypatch.setattr(gate, "FIRST_PROGRESS", timedelta(milliseconds=10))
    url = (await api.start(GATES)).url
    async with AsyncExitStack() as stack:

        def make(era="legacy", *, server=None, wait=30, abandon=600, **options):
            middleware = gate.Gate(
                connection.Connection(url, TOKENS["ci"]),
                {"channel": "COPS"},
                prefix="bank_",
                wait=timedelta(seconds=wait),
                abandoned_after=timedelta(seconds=abandon),
            )
            upstream = Upstream(server or FastMCPTransport(bank.server))
            stack.push_async_callback(upstream.close)
            stack.push_async_callback(middleware.close)
            return Client(proxy.build(upstream, middleware)._mcp_server, mode=era, **options)

        yield make


def text(result):
    return result.content[0].text


async def answer(client, *call):
    """Retry as a model would."""
    while text(result := await client.call_tool(*call)).startswith("Still waiting"):
        pass
    return result


@ERAS
async def test_all_but_tool_calls_passes_through(world, bank, gated, era):
    async with gated(era) as client, Client(bank.server._mcp_server, mode=era) as direct:
        assert (await client.list_tools()).tools == (await direct.list_tools()).tools
        assert (await client.read_resource("bank://rates")).contents[0].text == "2%"
        greeting = await client.get_prompt("greet", {"name": "Ana"})
        assert greeting.messages[0].content.text == "Hello Ana"
        reference = mcp_types.PromptReference(name="greet")
        offered = await client.complete(reference, {"name": "name", "value": "A"})
        assert offered.completion.values == ["Ana"]
        assert "Unknown tool" in text(await client.call_tool("steal"))
    assert await world.events() == []


@ERAS
async def test_retries_join_one_call_until_its_result_is_delivered(api, world, bank, gated, era):
    bank.open.clear()
    async with gated(era, wait=0.1) as client:
        for result in await asyncio.gather(*(client.call_tool(*PAY) for _ in range(2))):
            assert result.is_error
            assert "exactly the same arguments" in text(result)
        card = await api.card()
        assert (bank.paid, "bank_pay" in card.shown) == ([], True)
        await world.press("ben", card, "Approve")
        await world.until(lambda: "Running" in card.shown)
        assert "approved, and running" in text(await client.call_tool(*PAY))
        bank.open.set()
        await world.until(lambda: "payment 1" in card.shown)
        assert text(await client.call_tool(*PAY)) == "payment 1"
        assert len(api.cards()) == 1

        for count in (2, 3):  # After a result, and after a refusal, it is a new call.
            assert "Still waiting" in text(await client.call_tool(*PAY))
            await world.until(lambda: len(api.cards()) == count)  # noqa: B023
            await world.press("ben", api.cards()[-1], "Deny")
            refusal = await answer(client, *PAY)
            assert (refusal.is_error, "denied by UBEN" in text(refusal)) == (True, True)
    assert bank.paid == [5]


async def test_a_client_that_gave_up_finds_its_call_again(api, world, bank, gated):
    async with gated() as client:
        first = asyncio.create_task(client.call_tool("pay", {"amount": -1}))
        card = await api.card()
        first.cancel()
        await world.press("ben", card, "Approve")
        await world.until(lambda: "Failed" in card.shown and "No negative" in card.shown)
        result = await client.call_tool("pay", {"amount": -1})
    assert (result.is_error, text(result), bank.paid) == (True, "No negative amounts.", [-1])


async def test_a_call_that_nobody_retries_is_withdrawn(api, world, bank, gated):
    async with gated(wait=0.1, abandon=0.1) as client:
        await client.call_tool(*PAY)
        card = await api.card()
        await world.until(lambda: "stopped asking" in card.shown)
        assert "Still waiting" in text(await client.call_tool(*PAY))
    assert bank.paid == []


@ERAS
async def test_a_servers_question_stays_within_one_approval(api, world, gated, era):
    async def reply(*_):
        return mcp_types.ElicitResult(action="accept", content={"why": "moving"})

    async with gated(era, elicitation_callback=reply) as client:
        calling = asyncio.create_task(client.call_tool("close"))
        await world.press("ben", card := await api.card(), "Approve")
        assert text(await calling) == "closed: moving"
    await world.until(lambda: "closed: moving" in card.shown)
    assert len(api.cards()) == 1


async def test_nothing_runs_without_nodgate(world, bank, gated, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PATIENCE", timedelta(milliseconds=100))
    await world.kill()
    async with gated() as client:
        assert "did not run. Cannot reach" in text(await client.call_tool(*PAY))
    assert bank.paid == []


async def test_a_session_at_a_url_is_kept_and_replaced_when_it_ends(gated):
    sessions, numbers = set(), iter("123")

    async def serve(request):
        message, session = await request.json(), request.headers.get("mcp-session-id")
        if message["method"] == "initialize":
            sessions.add(session := next(numbers))
        if session not in sessions:
            return web.Response(status=404 if session else 400)
        if "id" not in message:
            return web.Response(status=202)
        return web.json_response(reply_to(message, session), headers={"mcp-session-id": session})

    async with listening(serve) as url, gated(server=transport_to([url])) as client:
        assert [text(await client.call_tool("variables")) for _ in range(2)] == ["1", "1"]
        sessions.clear()
        assert text(await client.call_tool("variables")) == "2"


@pytest.mark.slow
async def test_a_crash_inside_a_call_is_an_unknown_outcome(api, world, gated, monkeypatch):
    monkeypatch.setenv("NODGATE_TOKEN", "ours")
    monkeypatch.setenv("BANK_PASSWORD", "theirs")
    runs = world.folder / "runs"
    server = transport_to([sys.executable, str(ROOT / "tests/api/odd_server.py"), str(runs)])
    async with gated("2026-07-28", server=server) as client:
        calling = asyncio.create_task(client.call_tool("crash"))
        await world.press("ben", card := await api.card(), "Approve")
        assert text(await calling).startswith("Outcome unknown")
        await world.until(lambda: "Outcome unknown" in card.shown)
        # The server is started again, with its own credentials and without ours.
        names = text(await client.call_tool("variables")).split()
    assert ("BANK_PASSWORD" in names, "NODGATE_TOKEN" in names) == (True, False)
    assert runs.read_text() == "ran\n"
