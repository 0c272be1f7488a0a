"""Who is away or will be, and who answers for them."""

from datetime import datetime

from store.records.base import Frozen, Record, micros
from store.records.losses import Loss

ALL_ABSENCES = "absences"


class Span(Frozen):
    """One stretch of being away."""

    since: datetime | None = None
    """None once it has begun, and the delegate has been told."""
    until: datetime
    delegate: str | None = None
    zone: str = ""
    """The time zone in which its days were named."""


class Absence(Span, Record):
    """Keyed by the absent person. It is their first span, and its timer is for the next change."""

    table = "away"

    later: tuple[Span, ...] = ()
    set_at: datetime | None = None
    """When its owner last added a span."""

    def indexes(self) -> dict[str, int]:
        return {ALL_ABSENCES: micros(self.set_at)} if self.set_at else {}

    def may_have_ended(self, loss: Loss) -> bool:
        """Whether Redis may have lost its end."""
        return self.set_at is not None and loss.doubts(self.set_at)

    @property
    def spans(self) -> list[Span]:
        first = Span(since=self.since, until=self.until, delegate=self.delegate, zone=self.zone)
        return [first, *self.later]

    def at(self, instant: datetime) -> Span | None:
        return next((s for s in self.spans if (s.since or instant) <= instant < s.until), None)
