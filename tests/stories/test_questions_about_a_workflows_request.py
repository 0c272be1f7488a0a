"""An approver's question about a request that has no requester, in a private channel."""

from tests.support.world import POLICY, call


async def test_only_the_answer_goes_back_and_not_the_talk_after_it(world):
    world.slack.add_channel("hr", ["ana", "zed"], private=True)
    await world.start(POLICY + "talk: [members, bots]")
    post = await world.slack.webhook("hr", "@nodgate " + call("delete_branch", name="old"))
    await world.settle()
    [copy] = world.dm_cards("ben")
    await world.say("ben", "why?", thread=copy, channel="dm")
    await world.say("ana", "it is stale", thread=post, channel="hr")
    await world.say("zed", "between us", thread=post, channel="hr")
    assert world.shown(copy) == "Ana answers:\nit is stale"
