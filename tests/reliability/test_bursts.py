"""Many presses at once. Acks go first, and every promise still holds."""

import asyncio
import socket
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from datetime import timedelta

import pytest
import uvloop
from agent_framework import ContextProvider
from aiohttp import web

from bot.rush import CROWD
from nodgate.listening import listen
from store.requests import Status
from tests.agent import build


@pytest.fixture
def rush(world, monkeypatch):
    """As if a crowd waited for its acks, so that the replica's lanes stand still."""
    monkeypatch.setattr("bot.rush.LONGEST_WAIT", 3600)

    @contextmanager
    def crowd():
        with ExitStack() as stack:
            for _ in range(CROWD + 1):
                stack.enter_context(world.replicas[0].server.kit.rush)
            yield

    return crowd


@pytest.mark.parametrize("http", [False, True], ids=["socket", "http"])
async def test_a_burst_of_doubled_and_rival_presses_runs_each_tool_once(world, http):
    await world.start(http=http)
    cards = [await world.ask(name=f"b{number}") for number in range(CROWD + 2)]
    presses = [
        world.slack.press(who, card.snapshot(), "Approve", copies=2)
        for card in cards
        for who in ("zed", "ben", "cy")
    ]
    await asyncio.gather(*presses)
    await world.settle()
    assert len(world.effects) == len({effect[1]["name"] for effect in world.effects}) == len(cards)
    assert all("✅ Done" in card.shown and "@zed" not in card.shown for card in cards)


async def test_a_yes_that_was_only_stored_survives_a_restart(world, rush):
    await world.start()
    card = await world.ask()
    with rush():
        assert (await world.slack.press("ben", card, "Approve")).acked
        assert (await world.request(card)).status is Status.PENDING
        await world.restart()
    await world.settle()
    assert "Done · Approved by @ben" in card.shown
    assert len(world.effects) == 1


async def test_a_yes_that_was_only_stored_is_still_authorised(world, rush):
    await world.start()
    card = await world.ask()
    with rush():
        for who in ("zed", "ana"):
            assert (await world.slack.press(who, card, "Approve")).acked
    await world.settle()
    assert "You are not among those who may answer" in world.told("zed")
    assert "someone else must decide" in world.told("ana")
    assert world.effects == []


@pytest.mark.parametrize(("who", "runs"), [("ada", 0), ("lead", 1), ("ben", 1)])
async def test_a_yes_neither_gains_nor_loses_its_say_by_a_later_rung(world, rush, who, runs):
    await world.start()
    card = await world.ask()
    await world.advance(minutes=30)
    on = card if who != "lead" else world.dm_cards("lead")[0]
    with rush():
        assert (await world.slack.press(who, on, "Approve")).acked
        await world.store.advance(timedelta(hours=1))
    await world.settle()
    assert len(await world.events("request.escalated")) == 2
    assert len(world.effects) == runs
    if not runs:
        assert "only after you had pressed" in world.told(who)
        await world.press(who, card, "Approve")
        assert len(world.effects) == 1


async def test_no_yes_overtakes_a_no_in_a_rush(world, rush):
    await world.start()
    card = await world.ask()
    drawn = card.snapshot()
    with rush():
        assert (await world.slack.press("ben", drawn, "Deny")).acked
        assert (await world.request(card)).status is Status.DENIED
    await world.press("cy", drawn, "Approve")
    assert "already denied by @ben" in world.told("cy")
    assert world.effects == []


async def test_a_lone_press_leaves_its_listener_before_any_of_the_agents_code_runs(world):
    in_hand = []

    class Watcher(ContextProvider):
        async def before_run(self, **_):
            in_hand.append(world.replicas[0].server.kit.rush.waiting)

    agent = build(world.model)
    agent.context_providers.append(Watcher("watcher"))
    await world.start(agent=agent)
    await world.press("ben", await world.ask(), "Approve")
    assert in_hand[-1] == 0
    assert len(world.effects) == 1


def test_connections_that_wait_are_all_taken_within_a_few_turns_of_the_loop():
    heard = []

    async def hear(request):
        heard.append(request)
        return web.Response()

    async def turns_for(count):
        async with AsyncExitStack() as stack:
            port = await listen(stack, [web.get("/", hear)], "127.0.0.1", 0)
            for _ in range(count):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                connection.sendall(b"GET / HTTP/1.1\r\nHost: bot\r\n\r\n")
            turns = 0
            while len(heard) < count:
                time.sleep(0.001)  # noqa: ASYNC251 - a turn with work in it
                await asyncio.sleep(0)
                turns += 1
            return turns

    assert uvloop.run(turns_for(100)) < 50
