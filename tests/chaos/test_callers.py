"""The storm's stories of API callers, without the storm: each notices when its guard is gone."""

import random
from collections import Counter

import pytest

from bot.policy import callers
from bot.requests import bounds, newer, totals
from bot.rules import claims
from handlers.api.receipts import Receipts
from tests.chaos.agent import build
from tests.chaos.callers import API_TOKENS
from tests.chaos.stories import POLICY, Stories

pytestmark = pytest.mark.slow


async def nothing(*_):
    return ""


async def anyone(*_):
    return True


BREAKS = {
    "runs beyond a caller's bounds": (Stories._out_of_bounds, bounds, "_is_among", anyone),
    "double runs": (Stories._quiet, claims, "_holds", lambda *_: True),
    "unapproved runs": (Stories._merely_named, callers, "proven", lambda _, call: call),
    "limits passed": (Stories._quiet, totals, "_used", lambda *_: 0),
    "superseded runs": (Stories._superseded, newer, "overtaken", nothing),
    "false receipts": (Stories._claimed_twice, Receipts, "hash_of", nothing),
}


@pytest.mark.parametrize("fault", BREAKS)
async def test_the_checker_objects_when_a_guard_is_taken_out(world, monkeypatch, fault):
    story, *patch = BREAKS[fault]
    stories = Stories(world, seed=1, dealt=Counter())
    stories.set_the_scene()
    await world.start(POLICY, agent=build(), env={"NODGATE_API_TOKENS": API_TOKENS})
    monkeypatch.setattr(*patch)
    async with stories.callers.at_work():
        await story(stories, random.Random(7), 1)  # Two callers supersede, and no yes races.
    assert fault in stories.checker.judge_runs().found
