"""What the figures know of a request."""

import json
from typing import Literal, NamedTuple

GRAIN = 15 * 60
"""In seconds. Every time zone's days begin on a quarter of an hour."""
Outcome = Literal[
    "approved", "denied", "expired", "cancelled", "pending", "allowed", "granted", "refused"
]
"""With the last three nobody was asked: a rule or a grant let it pass, or it was turned down."""


class Tally(NamedTuple):
    """A tuple, because a hundred thousand may be read at once. Equal ones are stored once."""

    at: float
    """When it was opened, in seconds. Once it is settled, only to the `GRAIN`."""
    tool: str
    rule: str
    outcome: Outcome = "pending"
    wait: int | None = None
    """In seconds, if people approved or denied it."""
    votes: tuple[tuple[str, Outcome, int], ...] = ()
    """Who said what, and after how many seconds."""

    @property
    def quarter(self) -> int:
        return int(self.at // GRAIN * GRAIN)

    def as_text(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Tally":
        at, tool, rule, outcome, wait, votes = json.loads(text)
        return cls(at, tool, rule, outcome, wait, tuple(map(tuple, votes)))
