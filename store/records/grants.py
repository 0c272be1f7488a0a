"""Approvals given in advance."""

from datetime import datetime

from store.records.base import Record, micros
from store.records.facts import Cover

ALL_GRANTS = "grants"


def grants_of(scope: str) -> str:
    """The index of the grants of a thread, or of those that a person gave or got."""
    return f"grants:{scope}"


class Grant(Record):
    """Approval in advance. It has the ID of the request on whose card it was given."""

    table = "grant"

    owner: str
    until: datetime
    thread: str
    """Its scope: a thread, or an API caller's session."""
    requester: str | None
    is_verified: bool = False
    """Its requester was, so no caller can use it by naming them."""
    tool: str
    rule: str
    policy: str
    rule_hash: str
    """It lives as long as its rule has this hash."""
    agent: str | None = None
    identity: str = ""
    """That of the ask, if the agent has no name."""
    given_at: datetime | None = None
    call: str = ""
    """The digest of the one call that it covers. Without one, it covers any arguments."""
    covers: tuple[Cover, ...] = ()
    """For a shell or a file tool: the commands and paths that it covers, in place of `call`."""
    remarks: tuple[datetime, ...] = ()
    """When each remark was made that its owner had read."""

    @property
    def name(self) -> str:
        return f"grant {self.id}"

    def indexes(self) -> dict[str, int]:
        scopes = (self.thread, self.owner, self.requester)
        names = [ALL_GRANTS, *(grants_of(scope) for scope in scopes if scope)]
        return dict.fromkeys(names, micros(self.until))
