"""Saying stop, and the record's own line after a decision."""

import asyncio
from datetime import timedelta

from tests.support.models import call as model_call
from tests.support.world import POLICY, call


def forever(_):
    return asyncio.Event().wait()


async def test_never_mind_withdraws_the_request_and_ones_own_held_message(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", "and tidy up", thread=card.thread_ts)
    await world.say("ben", "@nodgate what time is it", thread=card.thread_ts)
    await world.say("ana", "never mind, cancel that", thread=card.thread_ts)
    shown = world.shown(card)
    assert "Cancelled by Ana; not run" in shown
    assert ("Heard: what time is it" in shown, "Heard: and tidy up" in shown) == (True, False)
    assert (world.effects, len(world.model.seen)) == ([], 2)


async def test_stop_ends_a_turn_on_another_replica_and_the_thread_goes_on(world):
    await world.start()
    world.model.replies.append(forever)
    said = await world.slack.say("ana", "@nodgate think", channel="ops")
    await world.until(lambda: world.model.seen)
    await world.start()
    await world.slack.say("zed", "@nodgate stop", thread=said)
    await world.slack.say("ana", "@nodgate and then this", thread=said)
    await world.say("ana", "stop", thread=said, via=1)
    assert (world.shown(said), world.slack.status(said)) == ("Stopped by Ana.", "")
    assert "nothing was stopped" in world.told("zed")
    await world.say("ana", "cancel order 55", thread=said)
    assert world.thread(said)[-1].shown == "Heard: cancel order 55"


async def test_a_new_dm_that_says_stop_ends_the_latest_thread(world):
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), channel="dm")
    await world.say("ana", "cancel", channel="dm")
    assert "Cancelled by Ana; not run" in world.shown(said)


async def test_an_admin_needs_a_mention_and_no_yes_overtakes_their_stop(world):
    world.slack.add_group("admins", ["ada"])
    await world.start(POLICY.replace("[UADA]", '["@admins"]').replace('"@oncall"', "UBEN"))
    card = await world.ask()
    await world.say("ada", "stop", thread=card.thread_ts)
    assert "Approve" in card.buttons
    await world.advance(minutes=3)
    world.slack.fail("usergroups.list", None, delay=0.3)
    await world.slack.say("ada", "@nodgate stop", thread=card.thread_ts, channel="ops")
    await world.press("ben", card, "Approve")
    assert ("Cancelled by @ada" in card.shown, world.effects) == (True, [])


async def test_a_started_tool_is_cut_off_only_with_a_mention(world):
    await world.start()
    card = await world.ask("migrate", name="db")
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: world.effects)
    await world.slack.say("ana", "stop", thread=card)
    await world.until(lambda: world.slack.ephemerals("ana"))
    assert "mention me with stop" in world.told("ana")
    assert (await world.request(card)).status == "running"
    await world.say("ana", "@nodgate stop", thread=card)
    assert "Approved by Ben; outcome unknown" in world.shown(card)
    assert len(world.effects) == 1


async def test_the_record_has_the_last_word_after_a_denial(world):
    await world.start()
    card = await world.ask()
    world.model.replies += [model_call("delete_branch", name="old"), "I deleted it!"]
    before = len(world.slack.pings)
    await world.press("ben", card, "Deny")
    last = world.thread(card)[-1].shown
    assert last.startswith("I deleted it!\n@ana ")
    assert last.endswith("Denied by Ben; not run.")
    assert [ping.person for ping in world.slack.pings[before:]] == ["ana"]


async def test_a_stop_reaches_an_instruction_whose_event_comes_after_it(world):
    await world.start()
    said = await world.say("ben", "hello")
    late = world.slack.post_as("ana", "@nodgate " + call("search", query="x"), None, said)
    await world.say("ana", "never mind", thread=said)
    await world.slack.send_events(world.slack.events_for(late))
    await world.settle()
    assert (world.thread(said)[-1].shown, world.effects) == ("Stopped by Ana.", [])


async def test_a_slow_tool_is_reported_and_a_plain_stop_lets_it_finish(world):
    await world.start()
    card = await world.ask("migrate", name="db")
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: world.effects)
    await world.store.advance(timedelta(minutes=10))
    await world.until(lambda: "@ana: migrate has been running for 10m" in world.shown(card))
    await world.store.advance(timedelta(hours=1))
    await world.until(lambda: any("running for 1h" in dm.shown for dm in world.slack.dms("ada")))
    await world.slack.say("ana", "stop", thread=card)
    await world.until(lambda: world.slack.ephemerals("ana"))
    world.model.replies.append(forever)
    (world.folder / "effects.go").touch()
    await world.settle()
    assert world.shown(card).endswith("Approved by Ben; done.\nStopped by Ana.")
