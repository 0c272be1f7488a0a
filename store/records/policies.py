"""The versions of the policy that have been in force."""

from datetime import datetime

from store.records.base import Record, micros

POLICY_VERSIONS = "policy_versions"
"""The index of all versions, oldest first."""


class PolicyVersion(Record):
    """A policy as it was written when it first came into force. It is never retired."""

    table = "policy_version"

    text: str
    files: dict[str, str] = {}
    """The SHA-256 of each file that its functions are in."""
    first_used_at: datetime

    @property
    def hash(self) -> str:
        """The policy's hash as it was then. A later release may read the same text otherwise."""
        return self.id.partition("-")[0]

    def indexes(self) -> dict[str, int]:
        return {POLICY_VERSIONS: micros(self.first_used_at)}


class PolicyState(Record):
    """The version that a replica last took up, and what the admins have been told of it."""

    table = "policy_state"

    id: str = "policy"
    in_force: str = ""
    since: datetime | None = None
    principals: tuple[str, ...] = ()
    """Whom that version names."""
    gone: tuple[str, ...] = ()
    """Those of them whom Slack no longer has."""
    misspelt: tuple[str, ...] = ()
    """The keys of the latest misspellings of which the admins were told."""
    refused: str = ""
    """A hash of the files that were last refused, unless good ones have come since."""
    refusal: str = ""
    """What was wrong with them."""
