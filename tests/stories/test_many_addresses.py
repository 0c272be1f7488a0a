"""A policy that names more people than Slack lets us look up at once."""

import pytest

from tests.support.world import POLICY


@pytest.mark.slow
async def test_every_address_is_checked_at_the_start(world):
    for number in range(12):
        world.slack.add_person(f"p{number}", email=f"p{number}@example.com")
    named = ", ".join(f"p{number}@example.com" for number in range(13))
    await world.start(POLICY.replace('"@oncall"', named), env={"NODGATE_SLACK_LIMITS": "on"})
    assert "cannot look up" not in world.logs
    assert "Slack knows no p12@example.com" in world.logs
