"""A worker stalls on its way to Slack, loses its lane, and then sends what it had drawn."""

import asyncio
import json

import pytest

from handlers.outbox import delivery, layout
from store.encoding import encode_entry
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostDigest, PostNote
from tests.support.world import POLICY, call, id_of

TO_BEN = PostDigest(to=Place(channel="UBEN"), requests=("ENDED",))
DM_LANE, DIGEST = TO_BEN.lane, encode_entry(TO_BEN)


def said(text):
    return encode_entry(PostNote(to=TO_BEN.to, note=note(text)))


async def queue_for_ben(world, *entries):
    await world.store.call("RPUSH", f"lane:{DM_LANE}", *entries)
    await world.store.call("ZADD", "due:outbox", 0, DM_LANE)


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


async def test_it_sends_nothing_of_what_has_come_to_the_head_since(world, monkeypatch):
    read, stalled, resumed = delivery.waiting_in, asyncio.Event(), asyncio.Event()

    async def stalling(store, lease):
        if lease.lane == DM_LANE and not stalled.is_set():
            stalled.set()
            await resumed.wait()
        return await read(store, lease)

    monkeypatch.setattr(delivery, "waiting_in", stalling)
    await queue_for_ben(world, DIGEST, said("first"))
    await world.start()
    await stalled.wait()
    # Another worker has sent the digest, and has the note in hand.
    await world.store.call("HSET", f"lease:{DM_LANE}", "token", "another")
    await world.store.call("LPOP", f"lane:{DM_LANE}")
    resumed.set()
    await world.until(lambda: "lane.lost" in world.logs, timeout=10)
    assert world.slack.dms("ben") == []


@pytest.mark.parametrize("unreadable", ["3 note {", "4 note {}"])
async def test_an_entry_that_cannot_be_read_holds_up_none_before_it(world, unreadable):
    await queue_for_ben(world, DIGEST, said("first"), unreadable)
    world.faults.remove("lane.failed")
    await world.start()
    await world.until(lambda: world.slack.dms("ben"), timeout=10)
    assert await world.parked() == []


async def test_what_a_release_parked_for_a_bad_token_is_sent_with_a_good_one(world):
    causes = {"a": "The Slack token was refused: invalid_auth", "b": "Slack's x failed: other"}
    for text, cause in causes.items():
        row = {"lane": DM_LANE, "entry": said(text), "cause": cause}
        await world.store.call("RPUSH", "parked", json.dumps(row))
    await world.start()
    await world.settle()
    assert [message.shown for message in world.slack.dms("ben")] == ["a"]
