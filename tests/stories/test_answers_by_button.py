"""Words typed into an Answer form steer the agent as the same words in the thread do."""

import pytest
from agent_framework import Agent

from tests.support.agent import delete_branch
from tests.support.world import POLICY, call


async def test_who_wrote_them_cannot_approve_the_call_that_follows(world):
    orchestrations = pytest.importorskip("agent_framework_orchestrations")

    def build():
        writer = Agent(world.model, name="writer", tools=[delete_branch])
        return orchestrations.SequentialBuilder(participants=[writer]).with_request_info().build()

    await world.start(POLICY + "rules: [{tool: writer, approvers: [UBEN]}]", agent=build)
    said = await world.say("ana", "write a notice")
    await world.press("ben", world.cards(said)[-1], "Answer")
    await world.submit("ben", {"answer": call("delete_branch", name="main")})
    card = world.cards(said)[-1]
    await world.press("ben", card, "Approve")
    assert (world.effects, set((await world.request(card)).requesters)) == ([], {"UANA", "UBEN"})


async def test_they_stay_a_requester_after_an_earlier_approval(world):
    orchestrations = pytest.importorskip("agent_framework_orchestrations")

    def build():
        writer = Agent(world.model, name="writer", tools=[delete_branch])
        return orchestrations.SequentialBuilder(participants=[writer]).with_request_info().build()

    await world.start(POLICY + "rules: [{tool: writer, approvers: [UBEN, UZED]}]", agent=build)
    said = await world.say("ana", call("delete_branch", name="old"))
    await world.press("cy", world.cards(said)[-1], "Approve")
    await world.press("ben", world.cards(said)[-1], "Answer")
    await world.submit("ben", {"answer": "main is next"})
    await world.say("zed", "@nodgate " + call("delete_branch", name="main"), thread=said)
    card = world.cards(said)[-1]
    await world.press("ben", card, "Approve")
    assert (len(world.effects), (await world.request(card)).requesters) == (1, ("UBEN", "UZED"))
