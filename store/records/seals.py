"""The seals of the audit trail."""

from datetime import datetime, timedelta

from store.records.base import Frozen


class Seal(Frozen):
    """A signed list of the events that came after those of the previous seal."""

    number: int
    previous: str
    """The hash of the previous seal; empty in the first."""
    at: datetime
    """By the bot's own clock, which nobody can move through Redis."""
    after: str
    """The ID of the last event that earlier seals cover."""
    events: dict[str, str]
    """The digest of each event, by its ID."""
    began_at: datetime
    """When the first seal was made."""
    began_after: str
    """The ID of the last event that was there by then."""
    retention: timedelta
    trimmed_before: datetime | None = None
    """Retention has deleted the events before this."""
    trimmed_at: datetime | None = None
    lost: str = ""
    """The checkpoint of a seal that a replica had seen, and that was then gone from Redis."""

    def kept_from(self, now: datetime) -> datetime:
        """Retention may have deleted the events before this."""
        limit = now - self.retention
        return max(limit, self.trimmed_before or limit)

    @property
    def last(self) -> str:
        return next(reversed(self.events), self.after)
