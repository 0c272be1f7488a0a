"""Whoever sets a call off is found unasked, and cannot approve it."""

from types import SimpleNamespace

import pytest

from nodgate.client import ClientError
from nodgate.commands.requester import find_requester
from tests.api.kit import ended
from tests.api.test_commands import ASK

STATIC, LOGIN = SimpleNamespace(knows_person=False), SimpleNamespace(knows_person=True)
BEN = "ben@example.com"


@pytest.mark.parametrize(
    ("given", "token", "env", "found"),
    [
        (None, STATIC, {}, "git@example.com"),
        (None, STATIC, {"GITLAB_USER_EMAIL": BEN}, BEN),
        (None, STATIC, {"BUILD_REQUESTEDFOREMAIL": BEN}, BEN),
        (None, STATIC, {"GITLAB_USER_EMAIL": "", "BUILD_USER_EMAIL": BEN}, BEN),
        (None, STATIC, {"GITLAB_USER_EMAIL": BEN, "NODGATE_REQUESTER": "UCY"}, "UCY"),
        (None, LOGIN, {"GITHUB_ACTOR": "ben"}, None),
        ("nobody", STATIC, {"GITHUB_ACTOR": "dependabot"}, None),
    ],
)
def test_who_is_found(monkeypatch, given, token, env, found):
    git = {"COUNT": "1", "KEY_0": "user.email", "VALUE_0": "git@example.com"}
    for name, value in (env | {f"GIT_CONFIG_{name}": git[name] for name in git}).items():
        monkeypatch.setenv(name, value)
    assert find_requester(given, token) == found


@pytest.mark.parametrize("variable", ["GITHUB_ACTOR", "CIRCLE_USERNAME", "BUILDKITE_BUILD_CREATOR"])
def test_an_account_without_an_address_must_be_named(monkeypatch, variable):
    monkeypatch.setenv(variable, "octocat")
    with pytest.raises(ClientError, match=r"octocat started this job.*--requester"):
        find_requester(None, STATIC)


@pytest.mark.slow
async def test_whoever_starts_a_job_cannot_approve_it_and_another_can_retry_it(api, world, job):
    await api.start()
    ask = (*ASK, "--key", "k")
    code, _, err = await ended(await job(*ask, GITLAB_USER_EMAIL="bot@example.org"))
    assert (code, "started by bot@example.org. Give --requester" in err) == (1, True)
    assert (await ended(await job(*ask, "--no-wait", GITLAB_USER_EMAIL=BEN)))[0] == 0
    await world.press("ben", card := await api.card(), "Approve")
    assert "Waiting" in card.shown
    await world.press("cy", card, "Approve")
    assert (await ended(await job(*ask, GITLAB_USER_EMAIL="ana@example.com")))[0] == 0
