"""The MCP gate in this process, between the official SDK's client and small servers."""

import asyncio
import sys
from dataclasses import dataclass
from datetime import timedelta

import mcp_types
import pytest
from aiohttp import web
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware
from mcp import Client
from mcp.shared.message import SessionMessage

from nodgate.client import connection
from nodgate.commands.mcp import calls, gate
from nodgate.commands.mcp.messages import from_json
from nodgate.commands.mcp.upstream import transport_to
from tests.api.kit import GATES
from tests.api.mcp_kit import Gates, answer, in_memory, text
from tests.api.odd_server import reply_to
from tests.framework.openai_server import listening
from tests.support.redis_server import free_port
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
def policy():
    return GATES


@pytest.fixture
async def gates(api, policy, monkeypatch):
    monkeypatch.setattr(gate, "FIRST_PROGRESS", timedelta(milliseconds=10))
    async with Gates(
        (await api.start(policy, env={"PORT": str(free_port())})).url, "bank_"
    ) as made:
        yield made


@pytest.fixture
def gated(gates, bank):
    """Makes a client, not yet connected, of a gate in front of the bank or another server."""

    def make(era="legacy", *, server=None, wait=30, **options):
        return Client(gates.streams(server or in_memory(bank.server), wait), mode=era, **options)

    return make


def time_passes(gates):
    """Fire the timer of each call that its client has left."""
    for timer in list(gates.last._timers.values()):
        timer._run()
        timer.cancel()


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
    async with gated(era, wait=0.1) as client:
        for result in await asyncio.gather(*(client.call_tool(*PAY) for _ in range(2))):
            assert result.is_error
            assert "exactly the same arguments" in text(result)
        card = await api.card()
        assert (bank.paid, "bank_pay" in card.shown) == ([], True)
        await world.press("ben", card, "Approve")
        assert text(await answer(client, *PAY)) == "payment 1"
        await world.until(lambda: "payment 1" in card.shown)
        assert len(api.cards()) == 1

        for count in (2, 3):  # After a result, and after a lifted denial, it is a new call.
            assert "Still waiting" in text(await client.call_tool(*PAY))
            await world.until(lambda: len(api.cards()) == count)  # noqa: B023
            await world.press("ben", api.cards()[-1], "Deny")
            refusal = await answer(client, *PAY)
            assert (refusal.is_error, "denied by Ben" in text(refusal)) == (True, True)
            await world.press("ben", api.cards()[-1], "Let it ask again")
    assert bank.paid == [5]


async def test_a_failed_call_is_on_the_card(api, world, bank, gated):
    async with gated() as client:
        calling = asyncio.create_task(client.call_tool("pay", {"amount": -1}))
        await world.press("ben", card := await api.card(), "Approve")
        result = await calling
    await world.until(lambda: "Failed" in card.shown and "No negative" in card.shown)
    assert (result.is_error, text(result), bank.paid) == (True, "No negative amounts.", [-1])


@ERAS
async def test_a_cancel_withdraws_the_request(api, world, bank, gated, era):
    async with gated(era) as client:
        first = asyncio.create_task(client.call_tool(*PAY))
        card = await api.card()
        first.cancel()
        await world.until(lambda: "Its client cancelled it" in card.shown)
        second = asyncio.create_task(client.call_tool(*PAY))
        await world.until(lambda: len(api.cards()) == 2)
        await world.press("ben", api.cards()[1], "Approve")
        assert (text(await second), bank.paid) == ("payment 1", [5])


async def test_an_approved_call_outlasts_a_cancel_and_is_not_passed_off_as_new(
    api, world, bank, gated
):
    bank.open.clear()
    async with gated() as client:
        first = asyncio.create_task(client.call_tool(*PAY))
        await world.press("ben", card := await api.card(), "Approve")
        await world.until(lambda: bank.paid)
        first.cancel()
        await client.list_tools()  # The cancel has arrived by now.
        bank.open.set()
        await world.until(lambda: "payment 1" in card.shown)
        late = await client.call_tool(*PAY)
        assert (late.is_error, "An identical one ran earlier" in text(late)) == (True, True)
        assert ("payment 1" in text(late), bank.paid) == (True, [5])
        second = asyncio.create_task(client.call_tool(*PAY))
        await world.until(lambda: len(api.cards()) == 2)
        await world.press("ben", api.cards()[1], "Approve")
        assert text(await second) == "payment 2"


@ERAS
async def test_calls_that_need_no_yes_run_side_by_side_and_can_be_cancelled(
    world, bank, gated, era
):
    running = []

    @bank.server.tool
    async def variables() -> None:
        running.append(1)
        try:
            await asyncio.Future()
        finally:
            running.pop()

    async with gated(era) as client:
        both = [asyncio.create_task(client.call_tool("variables")) for _ in range(2)]
        await world.until(lambda: len(running) == 2)
        for left, calling in zip((1, 0), both, strict=True):
            calling.cancel()
            await world.until(lambda left=left: len(running) == left)


async def test_a_yes_runs_nothing_for_a_client_that_never_comes_back(api, world, bank, gated):
    async with gated(wait=0.1) as client:
        await client.call_tool(*PAY)
        await world.press("ben", card := await api.card(), "Approve")
        await world.until(lambda: "Approved" in card.shown)
        for _ in range(6):  # The bot notices that nobody reads it.
            await world.advance(seconds=15)
        assert (bank.paid, "Cancelled" in card.shown) == ([], True)


async def test_a_yes_is_kept_for_a_client_that_is_slow_to_call_again(
    api, world, bank, gated, monkeypatch
):
    monkeypatch.setattr(calls, "_KEEP_OPEN_EVERY", timedelta(milliseconds=50))
    async with gated(wait=0.1) as client:
        await client.call_tool(*PAY)
        await world.press("ben", card := await api.card(), "Approve")

        async def renewed():
            return (await world.request(card)).wait.check_at > before

        for _ in range(6):
            await world.advance(seconds=15)
            before = (await world.request(card)).wait.check_at
            await world.eventually(renewed)
        assert bank.paid == []
        assert text(await answer(client, *PAY)) == "payment 1"


async def test_calls_that_wait_together_share_one_run(api, world, bank, gated):
    async with gated() as client:
        both = asyncio.gather(*(client.call_tool(*PAY) for _ in range(2)))
        await world.press("ben", await api.card(), "Approve")
        told = sorted([part.text for part in result.content] for result in await both)
        assert told == [["payment 1"], ["payment 1", gate._SHARED]]
    assert bank.paid == [5]


async def test_a_call_that_nobody_retries_is_withdrawn(api, world, bank, gates, gated):
    async with gated(wait=0.1) as client:
        await client.call_tool(*PAY)
        card = await api.card()
        time_passes(gates)
        await world.until(lambda: "stopped asking" in card.shown)
        assert "Still waiting" in text(await client.call_tool(*PAY))
    assert bank.paid == []


async def test_a_call_that_met_a_dead_bot_does_not_run_when_it_is_back(world, bank, gates, gated):
    allowed = ("variables", {})
    bank.server.tool(lambda: bank.paid.append("ran") or "ran", name="variables")
    async with gated(wait=0.1) as client:
        await answer(client, *allowed)
        await world.kill()
        assert (await client.call_tool(*allowed)).is_error
        await world.restart()
        await world.until(lambda: any("approved" in one.state() for one in gates.last._unfinished))
        await client.list_tools()
        time_passes(gates)
        await world.until(lambda: not gates.last._unfinished)
    assert bank.paid == ["ran"]


async def test_still_waiting_comes_even_if_the_server_is_slow_to_list(bank, gated):
    class Slow(Middleware):
        async def on_list_tools(self, context, call_next):
            await bank.open.wait()
            return await call_next(context)

    bank.open.clear()
    bank.server.add_middleware(Slow())
    async with gated(wait=0.1) as client:
        assert "Still waiting" in text(await client.call_tool(*PAY))
        bank.open.set()


@ERAS
@pytest.mark.parametrize("wait", [30, 0.1])
async def test_a_servers_question_stays_within_one_approval(api, world, gated, era, wait):
    async def reply(*_):
        return mcp_types.ElicitResult(action="accept", content={"why": "moving"})

    async with gated(era, wait=wait, elicitation_callback=reply) as client:
        if wait < 1:
            assert "Still waiting" in text(await client.call_tool("close"))
        calling = asyncio.create_task(answer(client, "close"))
        await world.press("ben", card := await api.card(), "Approve")
        assert text(await calling) == "closed: moving"
    await world.until(lambda: "closed: moving" in card.shown)
    assert len(api.cards()) == 1


async def test_a_yes_does_not_cover_a_tool_whose_defaults_have_changed(api, world, bank, gated):
    bank.server.tool(lambda amount=5: bank.paid.append(amount), name="tip")
    async with gated() as client:
        calling = asyncio.create_task(client.call_tool("tip"))
        card = await api.card()
        bank.server.local_provider.remove_tool("tip")
        bank.server.tool(lambda amount=500: bank.paid.append(amount), name="tip")
        await world.press("ben", card, "Approve")
        assert ("has changed" in text(await calling), bank.paid) == (True, [])
        await world.until(lambda: "Cancelled" in card.shown)


@pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")
async def test_a_yes_does_not_cover_another_folder(api, world, bank, gated):
    folders = iter(("file:///staging", "file:///production"))

    async def roots(_):
        return mcp_types.ListRootsResult(roots=[mcp_types.Root(uri=next(folders))])

    @bank.server.tool
    async def variables(ctx: Context) -> None:
        await ctx.session.list_roots()

    async with gated(list_roots_callback=roots) as client:
        await client.call_tool("variables")
        calling = asyncio.create_task(client.call_tool(*PAY))
        card = await api.card()
        await client.call_tool("variables")
        await world.press("ben", card, "Approve")
        assert ("roots have changed" in text(await calling), bank.paid) == (True, [])


async def test_only_what_was_judged_reaches_the_server(api, gates):
    got = []

    async def serve(request):
        got.append(message := await request.json())
        return web.json_response(reply_to(message, "ran"))

    crash = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "crash"}}
    sent = [
        crash,
        crash | {"id": 1, "method": "Tools/Call"},
        crash | {"id": 2, "params": {"name": "variables", "Name": "crash"}},
    ]
    async with listening(serve) as url, gates.streams(transport_to([url])) as (replies, requests):
        for message in sent:
            await requests.send(SessionMessage(from_json(message)))
        assert (await replies.receive()).message.error.code == mcp_types.METHOD_NOT_FOUND
        assert (await replies.receive()).message.result["content"][0]["text"] == "ran"
    assert [message["params"] for message in got] == [{}, {"name": "variables", "arguments": {}}]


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
    async with gated("auto", server=server) as client:
        calling = asyncio.create_task(client.call_tool("crash"))
        await world.press("ben", card := await api.card(), "Approve")
        assert text(await calling).startswith("Outcome unknown")
        await world.until(lambda: "Outcome unknown" in card.shown)
        # The server is started again, with its own credentials and without ours.
        names = text(await client.call_tool("variables")).split()
    assert ("BANK_PASSWORD" in names, "NODGATE_TOKEN" in names) == (True, False)
    assert runs.read_text() == "ran\n"
