"""`quiet: true` on an allow rule, for the agent's own tools."""

import pytest

from tests.support.world import POLICY, call


@pytest.mark.parametrize("quiet", [True, False])
async def test_a_quiet_call_is_audited_and_only_the_agents_reply_is_posted(world, quiet):
    await world.start(f"{POLICY}rules: [{{tool: delete_branch, action: allow, quiet: {quiet}}}]")
    said = await world.say("ana", call("delete_branch", name="old"))
    assert world.effects == [("delete_branch", {"name": "old", "force": False})]
    posted = [message.shown for message in world.slack.all_messages() if message.from_bot]
    assert world.thread(said)[-1].shown == "Results: deleted old"
    assert len(posted) == (1 if quiet else 2)
    events = [event.event for event in await world.events() if event.event.startswith("request.")]
    assert events == ["request.opened", "request.approved", "request.running", "request.done"]
