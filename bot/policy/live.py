"""The policy that is in force on this replica."""

from dataclasses import dataclass, field

from bot.policy.model import Policy


@dataclass
class LivePolicy:
    """Holds the current policy. A reload replaces it whole, so a reader never sees a mixture."""

    current: Policy
    recorded: str = ""
    """The last version of which this replica has told Redis."""
    reported: set[str] = field(default_factory=set)
    """The misspellings of which this replica knows that the admins were told."""
