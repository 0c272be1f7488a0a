"""For whom a hook, a gate or `ask` asks. A requester cannot approve their own call."""

import os
from contextlib import suppress

from nodgate.client import ApiError, ClientError
from nodgate.client.connection import Connection

NOBODY = "nobody"
"""What to name where no person is behind the calls."""
_CI_ADDRESSES = ("GITLAB_USER_EMAIL", "BUILD_REQUESTEDFOREMAIL", "BUILD_USER_EMAIL")
"""Of the account that started the run: in GitLab, Azure Pipelines, and Jenkins with its plugin."""
_CI_ACCOUNTS = (
    *("GITHUB_ACTOR", "CIRCLE_USERNAME", "BITBUCKET_STEP_TRIGGERER_UUID"),
    "BUILDKITE_BUILD_CREATOR",  # Its address may be the commit's author's, which anyone can set.
)
"""These say that someone started the run, but not who that is in Slack."""


def find_requester(given: str | None, connection: Connection) -> str | None:
    """Take `--requester`, or else NODGATE_REQUESTER, or else a login's, CI's or git's person."""
    named = given or os.environ.get("NODGATE_REQUESTER", "").strip()
    if named:
        return None if named == NOBODY else named
    return None if connection.knows_person else _ci_address() or _git_address()


def explain(error: Exception, requester: str | None) -> str:
    """Word an error. If the bot refused the requester, say where that came from, and what to do."""
    if not (isinstance(error, ApiError) and error.field == "requester"):
        return str(error)
    return (
        f'{error} It was "{requester}", from --requester, NODGATE_REQUESTER, the CI system or '
        "git's user.email. Ask your user to set NODGATE_REQUESTER to their Slack address or member "
        f'ID, or to "{NOBODY}" if no person is behind these calls.'
    )


def _ci_address() -> str | None:
    if address := next(filter(None, map(os.environ.get, _CI_ADDRESSES)), None):
        return address.strip()
    if name := next(filter(os.environ.get, _CI_ACCOUNTS), None):
        raise ClientError(
            f"{os.environ[name]} started this job ({name}), and could approve it. Give their Slack "
            f'address or member ID as --requester, or "{NOBODY}" if no person is behind it.'
        )
    return None


def _git_address() -> str | None:
    import subprocess  # An installed hook names its requester, and need not load this.

    with suppress(OSError):  # There is no git.
        command = ("git", "config", "user.email")
        found = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        return found.stdout.decode(errors="replace").strip() or None
    return None
