"""The seals of the audit trail."""

from datetime import UTC, datetime, timedelta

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
    quiet_retention: timedelta | None = None
    quiet_trimmed_before: datetime | None = None
    """The same two for the events of quiet calls, where those go sooner."""
    trimmed_at: datetime | None = None
    key: str = ""
    """The public key that signed it. A seal that names none has an HMAC, which takes the secret."""
    vouches: bool = False
    """Its maker has checked the HMACs of all earlier seals, so that an outsider need not."""
    lost: str = ""
    """The checkpoint of a seal that a replica had seen, and that was then gone from Redis."""

    def kept_from(self, now: datetime, *, quiet: bool = False) -> datetime:
        """Retention may have deleted the events before this.

        `now` comes from Redis, where it can be put forward, so it counts only up to our own clock.
        """
        now = min(now, datetime.now(UTC))
        limits = [now - self.retention, self.trimmed_before]
        if quiet:
            limits += [now - (self.quiet_retention or self.retention), self.quiet_trimmed_before]
        return max(filter(None, limits))

    @property
    def last(self) -> str:
        return next(reversed(self.events), self.after)


class Erased(Frozen):
    """A key's word that it has erased from an event, and that the rest is what is there now."""

    id: str
    """As in its `trail.erased` event."""
    of: str
    """The hash or digest of what was there first, by which it was sealed."""
    key: str
    signature: str = ""
