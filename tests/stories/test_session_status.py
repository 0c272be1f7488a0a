"""The status of Slack's agent session, and its Stop button."""

import asyncio
import json
from datetime import timedelta

import pytest

from nodgate.manifest import manifest
from nodgate.sandbox import RateLimits
from nodgate.sandbox.methods import METHODS
from store.change import Change
from store.records.base import Place
from store.records.status_lines import ShowStatus
from tests.support.world import call

METHOD = "agents.sessions.setStatus"


async def working(world, *, shown=True):
    """Start a turn that goes on until the returned event is set."""
    done = asyncio.Event()

    async def slowly(_):
        await done.wait()
        return "Done"

    asked = len(world.model.seen)
    world.model.replies.append(slowly)
    said = await world.slack.say("ana", "@nodgate think", channel="ops")
    await world.until(lambda: len(world.model.seen) > asked)
    await world.until(lambda: not shown or world.slack.status(said) or said.reactions)
    return said, done


def status_calls(world):
    return [one for one in world.slack.calls if one.method.endswith("setStatus")]


@pytest.mark.parametrize("end", ["Approve", "Deny", "expiry", "stop"])
async def test_it_is_suspended_for_as_long_as_a_card_waits(world, end):
    await world.start()
    card = await world.ask()
    assert world.slack.status(card) == "suspended"
    if end == "expiry":
        await world.advance(days=2)
    elif end == "stop":
        await world.say("ana", "stop", thread=card)
    else:
        await world.press("ben", card, end)
    assert world.slack.statuses() == {}


async def test_a_turn_keeps_its_status_past_slacks_hour_and_loses_it_despite_a_limit(world):
    await world.start(lease=timedelta(minutes=1))
    said, done = await working(world)
    await world.eventually(lambda: world.store.call("EXISTS", f"status:COPS:{said.ts}"))
    await world.store.advance(timedelta(minutes=61))
    await world.until(lambda: len(status_calls(world)) == 2)
    assert world.slack.status(said) == "processing"
    world.slack.fail(METHOD, status=429, retry_after=0.05, times=2)
    done.set()
    await world.settle()
    assert (world.shown(said), world.slack.status(said)) == ("Done", "")


@pytest.mark.parametrize("fault", ["the replica dies", "the reply is lost", "the model fails"])
async def test_no_spinner_outlives_its_turn(world, fault):
    await world.start()
    if fault == "the reply is lost":
        world.slack.fail(METHOD, lose_reply=True)
    _, done = await working(world)
    if fault == "the replica dies":
        await world.restart()
    elif fault == "the model fails":
        world.model.replies += [lambda _: 1 / 0] * 4
        await world.restart()
    done.set()
    await world.settle()
    assert world.slack.statuses() == {}


async def test_a_stalled_worker_cannot_start_a_spinner_after_the_turn(world):
    await world.start()
    said = await world.say("ana", "hello")
    change, place = Change(), Place(channel="COPS", thread_ts=said.ts)
    change.push(ShowStatus(place=place, thread=f"COPS:{said.ts}", turn="lost", ts=said.ts))
    await world.store.commit(change)
    await world.settle()
    assert world.slack.statuses() == {}


async def test_in_a_burst_there_is_room_to_end_every_spinner(world):
    world.slack.limits = RateLimits(latency=timedelta())
    await world.start(env={"NODGATE_SLACK_LIMITS": "on"})
    turns = [await working(world, shown=number == 0) for number in range(14)]
    await world.until(lambda: len(world.slack.statuses()) >= 5)
    for _, done in turns:
        done.set()
    await world.until(lambda: all(world.shown(said) for said, _ in turns[:3]))
    await world.until(lambda: not world.slack.statuses())
    assert not [one for one in status_calls(world) if one.error]


@pytest.mark.parametrize("who", ["ana", "ada"])
async def test_the_button_stops_for_a_requester_or_an_admin_only(world, who):
    await world.start()
    said, _ = await working(world)
    await world.slack.press_stop("zed", said)
    await world.until(lambda: len(status_calls(world)) == 2)
    assert (world.shown(said), world.slack.status(said)) == ("", "processing")
    await world.slack.press_stop(who, said, copies=2)
    await world.settle()
    assert (world.shown(said), world.slack.status(said)) == (f"Stopped by {who.title()}.", "")
    assert "nothing was stopped" in world.told("zed")


async def test_the_button_lets_a_started_tool_finish(world):
    await world.start()
    card = await world.ask("migrate", name="db")
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: world.effects and world.slack.status(card) == "processing")
    await world.slack.press_stop("ada", card)
    await world.until(lambda: world.slack.ephemerals("ada"))
    assert "let it finish" in world.told("ada")
    (world.folder / "effects.go").touch()
    await world.settle()
    assert ((await world.request(card)).status, world.slack.status(card)) == ("done", "")


async def test_a_late_press_ends_a_stray_spinner_and_never_reaches_the_agent(world):
    await world.start()
    said = await world.say("ana", "hello")
    shown = {"channel_id": "COPS", "thread_ts": said.ts, "status": "processing"}
    METHODS[METHOD].run(world.slack, shown)
    await world.slack.press_stop("ana", said)
    await world.settle()
    assert (world.slack.status(said), len(world.model.seen)) == ("", 1)


async def test_an_app_from_the_earlier_manifest_shows_eyes(world):
    world.slack.scopes.remove("assistant:write")
    await world.start()
    said, done = await working(world)
    assert said.reactions == ["eyes"]
    world.slack.fail("reactions.remove", status=429, retry_after=0.05, times=2)
    done.set()
    await world.say("ana", call("delete_branch", name="old"), thread=said)
    await world.press("ben", world.cards(said)[0], "Approve")
    assert len(world.effects) == 1
    assert not [one for one in world.slack.all_messages() if one.reactions]
    assert status_calls(world) == []


def test_an_app_for_guests_is_no_agent():
    marks = ("agent_view", "assistant:write", "agent_session_stopped")
    assert all(mark in json.dumps(manifest()) for mark in marks)
    assert not any(mark in json.dumps(manifest(guests=True)) for mark in marks)
