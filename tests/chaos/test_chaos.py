"""The short form of `python -m tests.chaos`, and proof that its checker can fail."""

import pytest

from tests.chaos import people
from tests.chaos.checker import FAULTS, Call, check
from tests.chaos.replica import Replica
from tests.chaos.storm import Storm

pytestmark = pytest.mark.timeout(600)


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
    # A bot that acknowledged a Deny, did nothing about it, and ran the tool twice.
    call.acked = "Deny"
    (world.folder / "effects").write_text('["act", {"name": "job1a", "at": 1}]\n' * 2)
    assert check(world, [call]).found.keys() == set(FAULTS) - {"unknown outcomes untold"}
    for card in world.copies(world.cards(call.said)[0]):
        card.blocks = []
        card.text = "job1a\n? Outcome unknown\nABCDEF · defaults"
    assert "unknown outcomes untold" in check(world, [call]).found
