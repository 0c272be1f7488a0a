"""A stop that is typed as a new DM, where every message starts a thread of its own."""

from tests.support.world import call


async def test_it_withdraws_what_waits_although_a_newer_thread_has_ended(world):
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), channel="dm")
    await world.say("ana", "hm, that may be the wrong one", channel="dm")
    await world.say("ana", "never mind, cancel that", channel="dm")
    assert "Cancelled by Ana; not run" in world.shown(said)


async def test_that_it_found_nothing_is_said_where_it_was_typed(world):
    await world.start()
    await world.say("ana", "stop", channel="dm")
    [told] = world.slack.ephemerals("ana")
    assert ("nothing was stopped" in told.shown, told.thread_ts) == (True, None)


async def test_with_nothing_to_stop_it_answers_the_agent_and_points_to_what_waits_elsewhere(world):
    await world.start()
    await world.ask()
    said = await world.say("ana", "hello", channel="dm")
    await world.say("ana", "cancel it", channel="dm")
    assert world.thread(said)[-1].shown == "Heard: cancel it"
    assert "“Delete branch: old”" in world.told("ana")
