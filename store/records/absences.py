"""Who is away or will be, and who answers for them."""

from datetime import datetime

from store.records.base import Frozen, Record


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

    @property
    def spans(self) -> list[Span]:
        first = Span(since=self.since, until=self.until, delegate=self.delegate, zone=self.zone)
        return [first, *self.later]

    def at(self, instant: datetime) -> Span | None:
        return next((s for s in self.spans if (s.since or instant) <= instant < s.until), None)
