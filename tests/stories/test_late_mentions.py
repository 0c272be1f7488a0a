"""Slack resends a mention after a minute, and what its author wrote next has come before it."""

from tests.support.world import POLICY, call


async def deliver_late(world, message):
    await world.advance(minutes=1)
    await world.slack.send_events(world.slack.events_for(message))
    await world.settle()


async def test_a_stop_reaches_the_first_message_of_a_thread(world):
    await world.start(POLICY + "rules: [{tool: delete_branch, action: allow}]")
    late = world.slack.post_as("ana", "@nodgate " + call("delete_branch", name="x"), "ops", None)
    await world.say("ana", "never mind, cancel that", thread=late)
    await deliver_late(world, late)
    assert (world.effects, world.shown(late)) == ([], "Stopped by Ana.")


async def test_a_follow_up_to_the_first_message_has_its_turn(world):
    await world.start()
    late = world.slack.post_as("ana", "@nodgate one", "ops", None)
    await world.say("ana", "two", thread=late)
    await deliver_late(world, late)
    assert world.shown(late) == "Heard: one\nHeard: two"


async def test_a_follow_up_that_was_taken_for_talk_is_said_to_be(world):
    await world.start()
    said = await world.say("ben", "hello")
    late = world.slack.post_as("ana", "@nodgate one", None, said)
    await world.say("ana", "two", thread=said)
    await deliver_late(world, late)
    assert ["Mention me" in told.shown for told in world.slack.ephemerals("ana")] == [True]
