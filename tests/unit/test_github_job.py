"""How long the action waits, and which environments are the same to it."""

from datetime import timedelta

import pytest

from nodgate.commands.github_job import describe_environment, time_to_wait

RUNNER = {"GITHUB_RUN_ID": "71", "NODGATE_TOKEN": "t", "RUNNER_TEMP": "/one/_temp"}
SESSION = {"AWS_ACCESS_KEY_ID": "ASIA1", "AWS_SESSION_TOKEN": "1"}


@pytest.mark.parametrize(
    ("given", "spent", "hosted", "minutes"),
    [
        (None, 0, True, 330),
        (None, 120, False, 210),
        (None, 340, True, 10),
        (20, 120, True, 20),
        (4320, 120, True, 210),
        (4320, 120, False, 4320),
        (None, 400, False, 330),
    ],
)
def test_the_wait_ends_while_the_job_can_still_run_its_command(given, spent, hosted, minutes):
    wait = time_to_wait(given and timedelta(minutes=given), timedelta(minutes=spent), hosted=hosted)
    assert wait == timedelta(minutes=minutes)


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ({"REGION": "eu"}, {"REGION": "us"}, False),
        ({"A": "1", "B": "2"}, {"A": "2", "B": "1"}, False),
        ({"AWS_ACCESS_KEY_ID": "AKIA1"}, {"AWS_ACCESS_KEY_ID": "AKIA2"}, False),
        ({"PLAN": "/one/_temp/eu"}, {"PLAN": "/two/_temp/us"}, False),
        ({"A": "1", "B": "2"}, {"B": "2", "A": "1"}, True),
        ({"GH_TOKEN": "ghs_" + "a" * 36}, {"GH_TOKEN": "ghs_" + "b" * 36}, True),
        (SESSION, dict.fromkeys(SESSION, "2"), True),
        ({"BIN": f"/one/_temp/{'a' * 36}/x"}, {"BIN": f"/two/_temp/{'b' * 36}/x"}, True),
    ],
)
def test_only_what_each_attempt_gets_anew_may_differ(first, second, is_same):
    other = RUNNER | {"RUNNER_TEMP": "/two/_temp"}
    assert (describe_environment(first, RUNNER) == describe_environment(second, other)) == is_same


def test_a_value_cannot_be_guessed_without_the_token():
    runners = (RUNNER, RUNNER | {"NODGATE_TOKEN": "guess"})
    assert len({describe_environment({"PIN": "1234"}, runner) for runner in runners}) == 2
