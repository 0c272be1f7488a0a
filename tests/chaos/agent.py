"""The agent of replicas that are processes. The environment says what goes wrong in them.

MODEL_ERRORS   the share of model calls that fail, drawn with MODEL_SEED
MODEL_HANGS    the model never answers
JOURNAL        `off` starts each approved tool without recording or checking anything
STEPS          a file to list each step in; with CRASH_AT, the process is killed at that one
"""

import asyncio
import os
import random
import time

from agent_framework import Agent, tool

from tests.chaos import sabotage
from tests.support.agent import effect, explode, migrate, pay
from tests.support.models import ScriptedModel, obey


@tool(approval_mode="always_require")
async def act(name: str, seconds: float = 0) -> str:
    """Take effect, halfway through the time that it takes."""
    await asyncio.sleep(seconds / 2)
    with sabotage.step("tool"):
        effect("act", name=name, seconds=seconds)
    await asyncio.sleep(seconds / 2)
    return f"acted on {name}"


@tool(approval_mode="always_require")
def block(name: str) -> str:
    """Take effect, then hold its thread until the file $EFFECTS.go exists."""
    effect("block", name=name)
    while not os.path.exists(os.environ["EFFECTS"] + ".go"):
        time.sleep(0.02)
    return f"unblocked {name}"


def build():
    if os.environ.get("JOURNAL") == "off":
        sabotage.switch_journal_off()
    if os.environ.get("STEPS"):
        sabotage.mark_steps()
    dice = random.Random(os.environ.get("MODEL_SEED"))

    async def reply(messages):
        model.replies.append(reply)
        model.seen.clear()
        if os.environ.get("MODEL_HANGS"):
            effect("hang")
            await asyncio.Event().wait()
        if dice.random() < float(os.environ.get("MODEL_ERRORS", 0)):
            print("The model fails on purpose.", flush=True)
            raise ConnectionError("The provider answered 500.")
        with sabotage.step("model"):
            return obey(messages)

    model = ScriptedModel(reply)
    return Agent(model, tools=[act, block, explode, migrate, pay])
