"""The checker of the promises finds each fault, and none where there is none."""

import pytest

from tests.chaos.agent import build
from tests.chaos.people import People
from tests.support.agent import effect
from tests.support.promises import FAULTS


def run(name="job1a", seconds=0):
    effect("act", name=name, seconds=seconds)


@pytest.fixture
async def asked(world):
    """The people, a call of theirs, and its card."""
    await world.start(agent=build())
    people = People(world, patience=30)
    (call,) = await people.ask(["job1a"])
    await world.settle()
    return people, call, await people.card_for(call)


async def test_a_bot_that_does_nothing_about_a_deny_and_runs_what_it_likes(world, asked):
    people, call, card = asked
    await world.kill()
    checker, call.acked = people.checker, "Deny"
    checker.denies("ben", card)
    checker.approves("cy", card)
    for name in ("job1a", "job1a", "job2a"):
        run(name)
    unseen = {"runs with other arguments", "unknown outcomes untold", "limits passed"}
    unseen |= {"superseded runs", "runs beyond a caller's bounds", "false receipts"}
    unseen.add("callers let down")
    assert checker.judge_the_end().found.keys() == set(FAULTS) - unseen


async def test_a_run_is_judged_by_what_came_before_it(world, asked):
    people, *_ = asked
    calls = [(await people.ask([f"job{number}a"]))[0] for number in range(2, 7)]
    early, other, cleared, paused, older = [await people.card_for(call) for call in calls]
    checker = people.checker
    run("job2a")
    checker.sees_newer(older)
    for card in (early, other, cleared, older):
        checker.approves("ben", card)
    run("job6a")
    run("job3a", seconds=9)
    checker.pauses()
    checker.approves("ben", paused)
    run("job4a")
    run("job5a")
    checker.resumes()
    assert checker.judge_runs().found == {
        "unapproved runs": ["job2a"],
        "runs with other arguments": ["job3a"],
        "a yes overtook a no": ["job5a"],
        "superseded runs": ["job6a"],
    }


async def test_an_unknown_outcome_that_no_admin_is_asked_to_mark(world, asked):
    people, call, card = asked
    await people.decide(call, card, "Approve")
    await world.settle()
    assert people.checker.judge_the_end().found == {}
    for copy in world.copies(card):
        copy.blocks, copy.text = [], copy.shown.replace("Done", "Outcome unknown")
    assert people.checker.judge_the_end().found == {"unknown outcomes untold": ["job1a"]}
