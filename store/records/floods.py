"""A flood of requests that the admins have been told of."""

from datetime import datetime

from store.records.base import Record


class Flood(Record):
    table = "flood"

    asker: str
    seen_at: datetime
    """About when it last asked for one more."""
