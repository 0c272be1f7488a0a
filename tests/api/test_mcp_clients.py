"""Clients of one gate on HTTP that share a token, and even a name."""

import asyncio
from functools import partial

import jsonschema
import pytest
from mcp import Client
from mcp_types import ElicitResult

from nodgate.commands.mcp import http, tickets
from tests.api.kit import GATES
from tests.api.mcp_kit import CLIENTS, answer, connected, in_memory, text, ticket_in
from tests.api.test_mcp_gate import ERAS, PAY, bank, gates  # noqa: F401

GRANT = "Approve for 1h in this session"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "curl", "version": "1"},
    },
}


@pytest.fixture
def policy():
    return f"{GATES}  - {{tool: bank_pay, grant: 1h}}\n"


@pytest.fixture
def serve(gates, bank, monkeypatch):  # noqa: F811
    monkeypatch.setattr(tickets, "ROUNDS", 2)  # The SDK rests between them.
    return lambda wait=30: gates.http(in_memory(bank.server), wait)


async def card_number(api, number):
    await api.world.until(lambda: len(api.cards()) == number)
    return api.cards()[-1]


@ERAS
async def test_identical_calls_of_two_clients_are_two_calls(api, world, serve, era):
    url = await serve()
    async with connected(url, "ana", era) as one, connected(url, "ana", era) as other:
        first = asyncio.create_task(one.call_tool(*PAY))
        approved = await card_number(api, 1)
        second = asyncio.create_task(other.call_tool(*PAY))
        await world.press("ben", await card_number(api, 2), "Deny")
        await world.press("ben", approved, "Approve")
        assert (text(await first), "denied" in text(await second)) == ("payment 1", True)


async def test_a_yes_and_a_grant_stay_with_their_session(api, world, bank, serve):  # noqa: F811
    url = await serve(0.1)
    async with connected(url, "ana", "legacy") as one, connected(url, "ana", "legacy") as other:
        await one.call_tool(*PAY)
        card = await card_number(api, 1)
        await world.press("ben", card, GRANT)
        assert "Still waiting" in text(await other.call_tool(*PAY))
        await card_number(api, 2)
        assert [text(await answer(one, *PAY)) for _ in range(2)] == ["payment 1", "payment 2"]
        assert "Still waiting" in text(await other.call_tool(*PAY))
    assert bank.paid == [5, 5]


async def test_clients_without_a_session_are_offered_no_grant(api, serve):
    async with connected(await serve(0.1), "ana", "auto") as client:
        await client.call_tool(*PAY)
        assert "Approve" in (buttons := (await api.card()).buttons)
        assert GRANT not in buttons


@ERAS
async def test_a_result_goes_to_no_client_but_its_own(api, world, bank, serve, era):  # noqa: F811
    url = await serve()
    bank.open.clear()
    ticket = {"nodgate_ticket": "a" * 16}
    async with connected(url, "ana", era) as one:
        calling = asyncio.create_task(one.call_tool("pay", PAY[1] | ticket))
        await world.press("ben", card := await api.card(), "Approve")
        await world.until(lambda: bank.paid)
        calling.cancel()
    async with connected(url, "ana", era) as other:
        await other.list_tools()
        bank.open.set()
        await world.until(lambda: "payment 1" in card.shown)
        told = text(await other.call_tool(*PAY))
        assert ("was started earlier" in told, "payment" in told) == (True, False)
        assert "payment 1" in text(await other.call_tool("pay", PAY[1] | ticket))
    assert bank.paid == [5]


@ERAS
async def test_a_yes_goes_only_to_the_holder_of_its_ticket(api, world, bank, serve, era):  # noqa: F811
    url = await serve(0.01)

    async def pay(**more):
        """Each time as a new client, with the same token and name."""
        async with connected(url, "ana", era) as client:
            return text(await client.call_tool("pay", {"amount": 5, **more}))

    ticket = ticket_in(await pay(nodgate_ticket="none"))
    await world.press("ben", await card_number(api, 1), "Approve")
    strangers = ({}, {"nodgate_ticket": "none"}, {"nodgate_ticket": "0" * 16})
    for number, more in enumerate(strangers, 2):
        assert ticket_in(await pay(**more)) not in ({}, ticket)
        await card_number(api, number)
    assert "Still waiting" in await pay(**ticket, amount=500)
    await card_number(api, 5)
    assert bank.paid == []
    while "Still waiting" in (told := await pay(**ticket)):
        pass
    assert (told, len(api.cards()), bank.paid) == ("payment 1", 5, [5])


async def test_a_client_that_holds_calls_to_the_schema_can_bring_a_ticket(serve):
    """As Gemini CLI does."""
    async with connected(await serve(0.01), "ana", "legacy") as client:
        schema = {one.name: one.input_schema for one in (await client.list_tools()).tools}["pay"]
        ticket = ticket_in(text(await client.call_tool(*PAY)))
    assert (schema["additionalProperties"], len(ticket)) == (False, 1)
    jsonschema.validate(PAY[1] | ticket, schema)


async def test_request_state_carries_a_ticket_too(api, world, serve):
    """The yes comes between two of its requests, and the server's own question after that."""
    url = await serve(0.01)
    async with connected(url, "ana", "auto") as client:
        send = partial(client.session.call_tool, "close", allow_input_required=True)
        state = (await send()).request_state
        await world.press("ben", await api.card(), "Approve")
        while not getattr(asked := await send(request_state=state), "input_requests", None):
            pass
        why = {"why": ElicitResult(action="accept", content={"why": "moving"})}
        result = await send(request_state=asked.request_state, input_responses=why)
    assert (text(result), len(api.cards())) == ("closed: moving", 1)


@pytest.mark.parametrize(
    ("era", "press", "told"),
    [("legacy", "Approve", "payment 1"), ("auto", "Deny", "denied by Ben")],
)
async def test_a_ticket_outlives_the_gate(api, world, gates, serve, era, press, told):  # noqa: F811
    gates.place = "here"
    async with connected(await serve(0.01), "ana", era) as client:
        ticket = ticket_in(text(await client.call_tool(*PAY)))
        card = await card_number(api, 1)
    await gates.last.close()
    await world.press("ben", card, press)
    url = await serve(0.01)
    async with connected(url, "ana", era) as stranger, connected(url, "ana", era) as client:
        assert "Still waiting" in text(await stranger.call_tool(*PAY))
        await card_number(api, 2)
        assert told in text(await answer(client, "pay", PAY[1] | ticket))


async def test_a_no_while_the_gate_is_down_holds_until_it_is_lifted(api, world, gates, bank):  # noqa: F811
    gates.place = "here"
    async with Client(gates.streams(in_memory(bank.server), 0.01)) as client:
        await client.call_tool(*PAY)
        card = await card_number(api, 1)
    await gates.last.close()
    await world.press("ben", card, "Deny")
    async with Client(gates.streams(in_memory(bank.server))) as client:
        for _ in range(2):
            assert "denied by Ben" in text(await client.call_tool(*PAY))
        await world.press("ben", card, "Let it ask again")
        calling = asyncio.create_task(client.call_tool(*PAY))
        await world.press("ben", await card_number(api, 2), "Approve")
        assert text(await calling) == "payment 1"


@ERAS
async def test_a_cancel_withdraws_the_request(api, world, serve, era):
    async with connected(await serve(), "ana", era) as client:
        calling = asyncio.create_task(client.call_tool(*PAY))
        card = await api.card()
        calling.cancel()
        await world.until(lambda: "Its client cancelled it" in card.shown)


async def test_a_session_is_its_tokens_and_an_idle_one_makes_room(api, serve, monkeypatch):
    monkeypatch.setattr(http, "MAX_SESSIONS", 1)
    url = await serve()

    def send(method, name="ana", session=None, **body):
        headers = {"Authorization": f"Bearer {CLIENTS[name]}"}
        headers |= {"Mcp-Session-Id": session} if session else {}
        return api.http.request(method, url, headers=headers, **body)

    async def status(*how, **body):
        async with send(*how, **body) as reply:
            return reply.status

    async with send("POST", json=HELLO) as reply:
        session = reply.headers["Mcp-Session-Id"]
    assert await status("DELETE", "zed", session) == 404
    assert await status("POST", "ana", session, data="[") == 400
    async with send("GET", "ana", session):
        assert await status("POST", json=HELLO) == 429
    while await status("POST", json=HELLO) == 429:  # Until the gate has seen the stream close.
        pass
    assert await status("GET", "ana", session) == 404


async def test_a_gate_can_list_only_recent_requests(api, world):
    await api.start()
    await api.ask("old")
    await world.advance(minutes=1)
    new = await api.ask("new")
    for since, keys in {new["opened_at"]: ["new"], "1900-01-01T00:00:00Z": ["old", "new"]}.items():
        page = await api.call("GET", f"/v1/requests?since={since}")
        assert [one["key"] for one in page["requests"]] == keys
