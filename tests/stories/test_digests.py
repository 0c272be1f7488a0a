"""What a digest counts."""

from tests.stories.test_large_groups import hold_up_dms
from tests.support.world import id_of


async def test_a_digest_counts_nothing_that_was_given_to_someone_else(world):
    async def is_reassigned():
        return (await world.request(cards[-1])).routing.assignee

    await world.start()
    cards, mended = await hold_up_dms(world, asks=8)
    await world.slack.command("ada", f"/approvals reassign {id_of(cards[-1])} @fin", channel="dm")
    await world.eventually(is_reassigned)
    mended.set()
    await world.settle()
    [digest] = [dm for dm in world.slack.dms("ben") if "needed your answer" in dm.shown]
    assert "6 requests needed" in digest.shown
