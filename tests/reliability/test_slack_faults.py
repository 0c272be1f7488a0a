"""Slack is slow, busy, unclear, or refuses for good."""

import asyncio
import time
from datetime import timedelta

import pytest

from handlers.inbound import transports
from nodgate.server import startup
from store.encoding import HEAD_START_MS
from tests.support.models import obey
from tests.support.world import call


def in_ops(arguments):
    return arguments["channel"] == "COPS"


def calls(world, method):
    return [made for made in world.slack.calls if made.method == method]


@pytest.mark.parametrize("fault", [{"lose_reply": True}, {"stored": True}, {"status": 500}])
async def test_a_post_with_an_unclear_end_gives_one_card_and_one_reply(world, fault):
    await world.start()
    world.slack.echo = False
    world.slack.fail("chat.postMessage", **fault, when=in_ops)
    world.slack.fail("chat.postMessage", **fault, when=lambda a: a["channel"] == "UBEN")
    card = await world.ask()
    world.slack.fail("chat.postMessage", **fault)
    await world.press("cy", card, "Approve")
    assert len(world.thread(card)) == 2
    assert ["✅ Done" in copy.shown for copy in world.copies(card)] == [True] * 3


@pytest.mark.parametrize("found_by", ["its event", "a press"])
async def test_a_twin_ends_settled_too(world, found_by):
    await world.start()
    world.slack.echo = found_by == "its event"
    world.slack.fail("chat.postMessage", lose_reply=True, when=in_ops)
    world.slack.fail("conversations.replies", "access_denied")
    twin, card = world.cards(await world.ask())
    await world.press("ben", card if world.slack.echo else twin, "Approve")
    await world.until(lambda: all("✅ Done" in copy.shown for copy in (twin, card)))
    assert len(world.effects) == 1


async def test_a_post_that_lands_after_the_decision_is_settled(world):
    await world.start()
    landed = asyncio.Event()

    async def hold_up_the_first_card(method, arguments):
        if method == "chat.postMessage" and in_ops(arguments):
            world.slack.before_call = None
            await landed.wait()

    world.slack.before_call = hold_up_the_first_card
    said = await world.slack.say("ana", f"@nodgate {call('delete_branch', name='old')}", "ops")
    await world.until(lambda: not world.slack.before_call)
    await world.restart()
    await world.settle()
    await world.press("ben", world.cards(said)[0], "Deny")
    landed.set()
    await world.until(lambda: ["Denied" in card.shown for card in world.cards(said)] == [True] * 2)


async def test_retry_after_holds_that_method_on_every_replica_and_no_other(world):
    await world.start()
    await world.start()
    cards = [await world.ask(name=f"b{n}") for n in range(3)]
    world.slack.fail("chat.update", status=429, retry_after=3600)
    await world.slack.press("ben", cards[0], "Deny")
    await world.eventually(lambda: world.store.call("EXISTS", "budget:chat.update"))
    await world.replicas.pop(0).kill()
    await world.start()  # This one was never told itself.
    since = time.monotonic()
    for card in cards[1:]:
        await world.slack.press("ben", card, "Approve", via=-1)
        await world.until(lambda: "Results: deleted" in world.shown(card))  # noqa: B023

    async def all_put_off():
        due = await world.store.call("ZRANGE", "due:outbox", 0, -1, "WITHSCORES")
        times = [float(score) % HEAD_START_MS for score in (*due[1::2], time.time() * 1000)]
        return min(times[:-1]) > times[-1] + 3_000_000

    await world.eventually(all_put_off)
    assert all(copy.buttons for copy in world.dm_cards("cy")[1:])
    assert [made for made in calls(world, "chat.update") if made.at > since] == []


@pytest.mark.slow
async def test_a_rate_limited_post_comes_later(world):
    await world.start()
    world.slack.fail("chat.postMessage", status=429, retry_after=0.05, times=20, when=in_ops)
    assert len(world.cards(await world.ask())) == 1
    assert await world.parked() == []


@pytest.mark.slow
async def test_one_slow_channel_holds_up_no_other(world, monkeypatch):
    monkeypatch.setattr(startup, "SLACK_TIME", timedelta(minutes=10))  # No call gives up.
    world.slack.add_channel("dev", ["ana", "ben"])
    await world.start()
    asking = (call("delete_branch", name=f"b{n}") for n in range(24))
    slow = [
        world.cards(said)[0]
        for said in await asyncio.gather(*(world.say("ana", a) for a in asking))
    ]
    mended, stuck = asyncio.Event(), []

    async def stall_ops(method, arguments):
        if method.startswith("chat.") and in_ops(arguments):
            stuck.append(method)
            await mended.wait()

    world.slack.fail("response_url", status=404, times=None)  # So each card needs an update.
    world.slack.before_call = stall_ops
    for drawn in [card.snapshot() for card in slow]:
        while not (await world.slack.press("ben", drawn, "Deny")).acked:
            print("A press was not acknowledged, which a busy machine may cause.")
    await world.until(lambda: stuck.count("chat.update") >= 8)
    said = await world.slack.say("ana", f"@nodgate {call('delete_branch', name='x')}", "dev")
    [card] = await world.until(lambda: world.cards(said))
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: "✅ Done" in card.shown and "Results" in world.shown(card))
    mended.set()
    await world.settle()
    assert [card for card in slow if "Denied" not in card.shown] == []


async def test_an_archived_channel_is_surfaced_and_the_request_goes_on_in_dms(world):
    def archive(messages):
        world.slack.channels["ops"].archived = True
        return obey(messages)

    world.model.replies.append(archive)
    await world.start()
    await world.say("ana", call("delete_branch", name="old"))
    assert "is_archived" in world.slack.dms("ana")[-1].shown
    assert "is_archived" in (await world.parked())[0].cause
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "✅ Done" in world.dm_cards("cy")[0].shown
    assert [made.error for made in calls(world, "chat.postMessage")].count("is_archived") == 2


async def test_a_deleted_card_is_audited_and_the_other_copies_stay_true(world):
    await world.start()
    world.slack.delete(await world.ask())
    await world.press("ben", world.dm_cards("ben")[0], "Deny")
    assert "Denied" in world.dm_cards("cy")[0].shown
    [event] = await world.events("card.not_updated")
    assert event.details == {"channel": "COPS", "cause": "message_not_found"}


async def test_a_revoked_token_is_surfaced_and_a_new_one_sends_what_waited(world):
    await world.start()
    card = await world.ask()
    world.slack.revoke_token()
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1
    assert await world.get("/readyz") == (503, "Slack refuses the token\n")
    assert len(await world.parked()) >= 2
    world.slack.heal()
    await world.restart()
    await world.settle()
    assert "✅ Done" in card.shown
    assert world.shown(card).count("Results: deleted old") == 1


async def test_a_bundles_ping_survives_a_revoked_token(world):
    await world.start()
    world.slack.fail("chat.postMessage", "token_revoked", times=None)
    await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    world.slack.heal()
    await world.restart()
    await world.settle()
    assert len(world.slack.dms("ben")) == 1


@pytest.fixture
def quick_pings(monkeypatch):
    monkeypatch.setattr(transports, "PING_EVERY", timedelta(seconds=0.5))


async def comes_back(world):
    async def is_ready(wanted):
        return (await world.get("/readyz")) == wanted

    await world.eventually(lambda: is_ready((503, "the Socket Mode connection is down\n")))
    world.slack.heal()
    await world.eventually(lambda: is_ready((200, "ok\n")))
    world.slack.resend_delays = (0.5,) * 40
    said = await world.slack.say("ana", "@nodgate hello", "ops")
    return await world.until(lambda: "Heard: hello" in world.shown(said))


@pytest.mark.slow
async def test_a_silent_socket_turns_it_unready_and_is_rebuilt(world, quick_pings):
    await world.start()
    world.slack.fail("apps.connections.open", times=None)
    world.slack.mute_sockets()
    assert await comes_back(world)


@pytest.mark.slow
async def test_a_reconnection_that_fails_is_tried_with_a_new_url(world, quick_pings):
    async def spend_the_url(method, _):
        if method == "apps.connections.open":
            world.slack.transport.tickets.clear()
            world.slack.after_call = None

    await world.start()
    world.slack.after_call = spend_the_url
    await world.slack.drop_sockets()
    assert await comes_back(world)
