"""A worker stalls on its way to Slack, loses its lane, and then sends what it had drawn."""

import asyncio

import pytest

from handlers.outbox import layout
from tests.support.world import POLICY, call, id_of


@pytest.fixture
def stall(world, monkeypatch):
    """Hold up the first card that a method sends to the channel, and end its worker's lease."""

    def arrange(method, lane_of):
        send, stalled, resumed = layout.send, asyncio.Event(), asyncio.Event()

        async def stalling(slack, called, message, **arguments):
            if (called, arguments.get("channel"), stalled.is_set()) == (method, "COPS", False):
                lane = lane_of(arguments)
                await world.store.call("HDEL", f"lease:{lane}", "token")
                await world.store.call("ZADD", "due:outbox", 0, lane)
                stalled.set()
                await resumed.wait()
            return await send(slack, called, message, **arguments)

        world.slack.echo = False
        monkeypatch.setattr(layout, "send", stalling)
        return stalled, resumed

    return arrange


async def test_a_card_that_it_posts_late_is_kept_true(world, stall):
    _, resumed = stall("chat.postMessage", lambda sent: f"outbox:post:COPS:{sent['thread_ts']}")
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"))
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    resumed.set()
    await world.eventually(lambda: asyncio.sleep(0, "lane.lost" in world.logs), timeout=10)
    await world.settle()
    assert ["Done" in card.shown for card in world.cards(said)] == [True, True]


async def test_what_it_draws_over_a_newer_state_is_drawn_again(world, stall):
    await world.start(POLICY + "  quorum: 2")
    card = await world.ask()
    stalled, resumed = stall("chat.update", lambda _: f"outbox:repaint:request:{id_of(card)}")
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    await world.press("cy", world.dm_cards("cy")[0], "Approve")
    assert stalled.is_set()
    resumed.set()
    await world.eventually(lambda: asyncio.sleep(0, "lane.lost" in world.logs), timeout=10)
    await world.settle()
    assert "Done" in card.shown
