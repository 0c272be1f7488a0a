"""A caller's token: the one that it was given, its GitHub job's, or else its user's login."""

import json
import os
from collections.abc import Callable
from time import time
from urllib.parse import quote

from nodgate.client.errors import ClientError

_JOB_TOKEN_AGE = 60
"""Seconds. GitHub's tokens last a few minutes, and a job may wait for hours."""


def knows_person(given: str) -> bool:
    """Whether the token says for whom it asks: a login's does, and a JWT, and any that is found."""
    return not given or given.startswith("ngl_") or (given[:3], given.count(".")) == ("eyJ", 2)


def logins_file() -> str:
    """Always here, whatever XDG says, since that is what the policy for coding agents guards."""
    return os.path.expanduser("~/.config/nodgate/logins.json")


def stored_logins() -> dict[str, str]:
    """Each bot's address with its token. The latest login is the last."""
    try:
        with open(logins_file(), "rb") as file:
            return {url: token.strip() for url, token in json.load(file).items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, AttributeError) as error:
        advice = "Delete it, and run `nodgate login`."
        raise ClientError(f"Cannot read {logins_file()} ({error}). {advice}") from error


def latest_login() -> str:
    """The address of its bot, if there is one."""
    return next(reversed(stored_logins()), "")


def token_for(url: str, given: str) -> Callable[[], str] | None:
    """What gives the token for each call. A login is sent only to the bot that made it."""
    if given:
        return lambda: given
    if os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL"):
        return _JobToken(url)
    first = stored_logins().get(url)
    # Read anew, so that a gate which runs for weeks follows a later login.
    return (lambda: stored_logins().get(url, first)) if first else None


class _JobToken:
    def __init__(self, audience: str) -> None:
        self._audience, self._token, self._until = audience, "", 0.0

    def __call__(self) -> str:
        """Raises OSError where another try may help."""
        import urllib.request

        from nodgate.client.trust import Trust

        if time() >= self._until:
            url = os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"]
            request = urllib.request.Request(f"{url}&audience={quote(self._audience, safe='')}")
            bearer = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "")
            request.add_unredirected_header("Authorization", f"Bearer {bearer}")
            try:
                with urllib.request.urlopen(request, timeout=10, context=Trust().context) as answer:
                    self._token = json.load(answer)["value"]
            except (OSError, ValueError, LookupError, TypeError) as error:
                raise OSError(f"GitHub gave this job no OIDC token: {error}") from error
            self._until = time() + _JOB_TOKEN_AGE
        return self._token
