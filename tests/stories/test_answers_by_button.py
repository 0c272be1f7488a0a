"""Words typed into an Answer form steer the agent, so their author is a requester too."""

import pytest
from agent_framework import Agent

from tests.support.agent import delete_branch
from tests.support.world import POLICY, call

ASKS_BEN = "{tool: writer, approvers: [UBEN]}"


def writer(world):
    """A workflow that asks for feedback on each draft."""
    orchestrations = pytest.importorskip("agent_framework_orchestrations")

    def build():
        agent = Agent(world.model, name="writer", tools=[delete_branch])
        return orchestrations.SequentialBuilder(participants=[agent]).with_request_info().build()

    return build


async def test_who_wrote_them_cannot_approve_the_call_that_follows(world):
    await world.start(POLICY + f"rules: [{ASKS_BEN}]", agent=writer(world))
    said = await world.say("ana", "write a notice")
    await world.press("ben", world.cards(said)[-1], "Answer")
    await world.submit("ben", {"answer": call("delete_branch", name="main")})
    card = world.cards(said)[-1]
    await world.press("ben", card, "Approve")
    assert (world.effects, set((await world.request(card)).requesters)) == ([], {"UANA", "UBEN"})


async def test_they_stay_a_requester_after_an_earlier_approval(world):
    await world.start(
        POLICY + "rules: [{tool: writer, approvers: [UBEN, UZED]}]", agent=writer(world)
    )
    said = await world.say("ana", call("delete_branch", name="old"))
    await world.press("cy", world.cards(said)[-1], "Approve")
    await world.press("ben", world.cards(said)[-1], "Answer")
    await world.submit("ben", {"answer": "main is next"})
    await world.say("zed", "@nodgate " + call("delete_branch", name="main"), thread=said)
    card = world.cards(said)[-1]
    await world.press("ben", card, "Approve")
    requesters = set((await world.request(card)).requesters)
    assert (len(world.effects), requesters) == (1, {"UANA", "UBEN", "UZED"})


async def test_their_rights_do_not_pass_to_the_run(world):
    own = "{tool: delete_branch, when: requester == 'UBEN', action: allow}"
    await world.start(POLICY + f"rules: [{ASKS_BEN}, {own}]", agent=writer(world))
    said = await world.say("ana", "write a notice")
    await world.press("ben", world.cards(said)[-1], "Answer")
    await world.submit("ben", {"answer": call("delete_branch", name="main")})
    assert (world.effects, "Approve" in world.cards(said)[-1].buttons) == ([], True)


async def test_their_earlier_stop_does_not_come_to_count(world):
    await world.start(POLICY + f"rules: [{ASKS_BEN}]", agent=writer(world))
    said = await world.say("ana", "write a notice")
    await world.say("ben", "@nodgate stop", thread=said)
    assert "nothing was stopped" in world.told("ben")
    await world.press("ben", world.cards(said)[-1], "Answer")
    await world.submit("ben", {"answer": "make it shorter"})
    assert "Stopped" not in world.shown(said)
    assert "Answer" in world.cards(said)[-1].buttons
