"""A person's own token for the API."""

from datetime import datetime

from store.records.actions import Action
from store.records.base import Record, micros

UNCONFIRMED, ALL_LOGINS = "unconfirmed_logins", "logins"


def logins_of(user: str) -> str:
    return f"logins:{user}"


class Login(Record):
    """Its ID is the code that its owner confirms. Until then, its token opens nothing."""

    table = "login"

    digest: str
    """The token's SHA-256. The token is stored nowhere."""
    machine: str
    """What the terminal called itself."""
    address: str
    """Where the bot saw it come from."""
    asked_at: datetime
    until: datetime
    owner: str | None = None
    used_at: datetime | None = None
    """To the hour. Slack then still knew its owner."""

    @property
    def code(self) -> str:
        return f"{self.id[:4]}-{self.id[4:]}"

    def indexes(self) -> dict[str, int]:
        names = (ALL_LOGINS, logins_of(self.owner)) if self.owner else (UNCONFIRMED,)
        return dict.fromkeys(names, -micros(self.asked_at))


class LoginAction(Action, kind="login_action"):
    """It is about a login."""
