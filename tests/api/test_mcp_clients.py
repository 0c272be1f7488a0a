"""Clients of one gate on HTTP that share a token, and even a name."""

import asyncio

import pytest

from nodgate.commands.mcp import http
from tests.api.kit import GATES
from tests.api.mcp_kit import CLIENTS, answer, connected, in_memory, text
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
def serve(gates, bank):  # noqa: F811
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
    async with connected(url, "ana", era) as one:
        calling = asyncio.create_task(one.call_tool(*PAY))
        await world.press("ben", card := await api.card(), "Approve")
        await world.until(lambda: bank.paid)
        calling.cancel()
    async with connected(url, "ana", era) as other:
        await other.list_tools()
        bank.open.set()
        await world.until(lambda: "payment 1" in card.shown)
        told = text(await other.call_tool(*PAY))
    assert ("was started earlier" in told, "payment" in told, bank.paid) == (True, False, [5])


async def test_a_client_that_reconnects_for_each_call_joins_its_call(api, world, bank, serve):  # noqa: F811
    url = await serve(0.2)

    async def call():
        async with connected(url, "ana", "legacy") as client:
            return text(await client.call_tool(*PAY))

    for _ in range(2):
        assert "does not run it twice" in await call()
    await world.press("ben", await api.card(), "Approve")
    while "Still waiting" in (told := await call()):
        pass
    assert (told, len(api.cards()), bank.paid) == ("payment 1", 1, [5])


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
