"""`nodgate login` and `logout`."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from nodgate.client import ApiError, ClientError, credentials
from nodgate.client.connection import Connection
from nodgate.client.shapes import Json
from nodgate.commands.hook import settings_file
from nodgate.commands.terminal import printable, user_at_host
from store.errors import NodgateError


def log_in(given: str) -> None:
    anyone = Connection(_address(given), "none")
    login = anyone.call("POST", "/login", {"machine": user_at_host()[:100]})
    print(printable(f"To let this terminal ask {anyone.url} as you, type in Slack:"))
    print(f"\n    {printable(login['confirm_with'])}\n\nWaiting for that…", flush=True)
    confirmed = _confirmed(Connection(anyone.url, login["token"]))
    earlier = _store(anyone.url, login["token"])
    with suppress(ClientError):
        _revoke(anyone.url, earlier)
    print(printable(f"Logged in as {confirmed['name']}, until {confirmed['expires_at'][:10]}."))
    if os.environ.get("NODGATE_TOKEN", "").strip():
        print("NODGATE_TOKEN is set, and comes first. Unset it to use this login.")


def log_out(given: str) -> None:
    url = Connection(_address(given), "none").url
    token = credentials.stored_logins().get(url)
    _revoke(url, token)  # First, so that a failure can be tried again.
    if token:
        _store(url, None)
    print(f"Logged out of {url}." if token else f"This machine has no login at {url}.")


def _address(given: str) -> str:
    return given or os.environ.get("NODGATE_URL", "").strip() or credentials.latest_login()


def _confirmed(connection: Connection) -> Json:
    try:
        while (login := connection.call("GET", "/login"))["status"] == "pending":
            time.sleep(1)
    except ApiError as error:
        raise NodgateError("The code was turned down, or has expired. Run it again.") from error
    return login


def _revoke(url: str, token: str | None) -> None:
    try:
        if token:
            Connection(url, token).call("DELETE", "/login")
    except ApiError as error:
        if error.code != "unauthorized":
            raise


def _store(url: str, token: str | None) -> str | None:
    """Returns the token that was there."""
    logins = credentials.stored_logins()
    earlier = logins.pop(url, None)
    logins |= {url: token} if token else {}
    try:
        settings_file.write(Path(credentials.logins_file()), json.dumps(logins) if logins else None)
    except OSError as error:
        raise NodgateError(str(error)) from error
    return earlier
