"""Who is away, and who answers for them."""

from datetime import datetime

from store.records.base import Record


class Absence(Record):
    """Keyed by the absent person."""

    table = "away"

    until: datetime
    delegate: str | None = None
