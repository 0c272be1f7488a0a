"""`login` and `logout`."""

from typing import Annotated

import typer

Url = Annotated[
    str, typer.Argument(help="The bot's address. Default: NODGATE_URL, or the latest login's.")
]


def login(url: Url = "") -> None:
    """Get a token of your own, which you confirm in Slack."""
    from nodgate.commands.login import log_in

    log_in(url)


def logout(url: Url = "") -> None:
    """Revoke this machine's login, and forget it."""
    from nodgate.commands.login import log_out

    log_out(url)


COMMANDS = (login, logout)
