"""The short form of `python -m tests.chaos`, and proof that its checker can fail."""

import json

import pytest

from tests.chaos import people
from tests.chaos.checker import FAULTS, Call, check
from tests.chaos.replica import Replica
from tests.chaos.storm import Storm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


async def test_no_promise_breaks_in_a_short_storm(tmp_path):
    storm = Storm(tmp_path, seed=1, size=60)
    verdict = await storm.run()
    assert verdict.found == {}
    assert storm.approvals >= 60
    assert all(storm.dealt.values()), storm.dealt


async def test_without_the_journal_the_checker_finds_double_runs(tmp_path):
    verdict = await Storm(tmp_path, seed=2, size=60, journal=False).run()
    assert verdict.found["double runs"]


async def test_the_checker_sees_each_fault(world):
    await Replica(world).ready()
    call = Call("job1a", await world.slack.say("ana", people.asking(["job1a"]), "ops"))
    await people.card_for(world, call, 60)
    await world.settle()
    await world.kill()
    # A bot that acknowledged a Deny, did nothing about it, and ran the tool twice: once
    # before a later Approve, and once after it.
    call.acked, call.no_at, call.yes_at = "Deny", 2, 3
    runs = [["act", {"name": "job1a", "seconds": 0, "at": at}] for at in (1, 4)]
    (world.folder / "effects").write_text("".join(f"{json.dumps(run)}\n" for run in runs))
    assert check(world, [call]).found.keys() == set(FAULTS) - {"unknown outcomes untold"}
    for card in world.copies(world.cards(call.said)[0]):
        card.blocks = []
        card.text = "job1a\nseconds: 0\n? Outcome unknown\nABCDEF · defaults"
    assert "unknown outcomes untold" in check(world, [call]).found
