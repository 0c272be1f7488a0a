"""A module that keeps a gated tool's function for itself as it loads."""

import pytest

from tests.support.world import call

AGENT = """
from agent_framework import Agent, tool

from tests.support.agent import effect
from tests.support.models import ScriptedModel


@tool(approval_mode="always_require")
def pay(amount: int):
    effect("pay", amount=amount)


ACTIONS = {"pay": pay.func}


@tool
def batch(action: str, amount: int):
    return ACTIONS[action](amount)


agent = Agent(ScriptedModel(), name="a", tools=[pay, batch])
"""


@pytest.mark.slow
async def test_it_runs_only_for_a_yes(world):
    (world.folder / "kept.py").write_text(AGENT)
    # With this variable the bot gets an interpreter of its own, in which nothing is locked yet.
    await world.start(agent=f"{world.folder}/kept.py:agent", env={"PYTHONUTF8": "1"})
    said = await world.say("ana", call("batch", action="pay", amount=5000))
    assert "pay was not run" in world.shown(said)
    await world.press("ben", await world.ask("pay", amount=5), "Approve")
    assert world.effects == [("pay", {"amount": 5})]
