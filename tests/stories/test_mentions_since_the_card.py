"""A mention comes as two events at once, and only one says that its channel is public."""

from tests.support.world import call


async def test_an_approver_is_shown_it(world):
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"))
    await world.say("zed", "@nodgate that branch is still in use", thread=said)
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "still in use" in world.slack.modal("ben").shown
