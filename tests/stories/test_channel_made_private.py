"""A channel that is made private while a request waits in it."""

from tests.support.world import call


async def test_what_is_written_afterwards_is_not_shown_to_someone_outside(world):
    world.slack.add_channel("incident", ["ana", "zed"])
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), channel="incident")
    await world.say("zed", "in the open", thread=said, channel="incident")
    world.slack.channel("incident").kind = "group"
    await world.say("zed", "between us", thread=said, channel="incident")
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "between us" not in world.slack.modal("ben").shown
    assert "2 messages are not shown" in world.slack.modal("ben").shown
