"""For whom a gate on a developer's machine asks. A requester cannot approve their own call."""

import os
from contextlib import suppress

from nodgate.client import ApiError
from nodgate.client.connection import Connection

NOBODY = "nobody"
"""What to name where no person is behind the calls."""


def find_requester(given: str | None, connection: Connection) -> str | None:
    """Take `--requester`, or else NODGATE_REQUESTER, or else a login's or git's person."""
    named = given or os.environ.get("NODGATE_REQUESTER", "").strip()
    if named:
        return None if named == NOBODY else named
    return None if connection.knows_person else _git_address()


def explain(error: Exception, requester: str | None) -> str:
    """Word an error. If the bot refused the requester, say where that came from, and what to do."""
    if not (isinstance(error, ApiError) and error.field == "requester"):
        return str(error)
    return (
        f'{error} It was "{requester}", from --requester, NODGATE_REQUESTER or git\'s user.email. '
        "Ask your user to set NODGATE_REQUESTER to their Slack address or member ID, or to "
        f'"{NOBODY}" if no person is behind these calls.'
    )


def _git_address() -> str | None:
    import subprocess  # An installed hook names its requester, and need not load this.

    with suppress(OSError):  # There is no git.
        command = ("git", "config", "user.email")
        found = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        return found.stdout.decode(errors="replace").strip() or None
    return None
