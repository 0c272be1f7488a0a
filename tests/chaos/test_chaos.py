"""The short form of `python -m tests.chaos`, and proof that it can fail."""

import pytest

from tests.chaos.storm import Storm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


async def test_no_promise_breaks_in_a_short_storm(tmp_path):
    storm = Storm(tmp_path, seed=1, size=60)
    verdict = await storm.run()
    assert verdict.found == {}
    assert storm.approvals >= 60
    assert all(storm.dealt.values()), storm.dealt


async def test_without_the_journal_the_checker_finds_double_runs(tmp_path):
    verdict = await Storm(tmp_path, seed=2, size=60, journal=False, until="double runs").run()
    assert verdict.found["double runs"]
