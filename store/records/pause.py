"""The switch by which an admin keeps every gated tool from starting."""

from datetime import datetime

from store.records.base import Record


class Pause(Record):
    table = "pause"

    id: str = "all"
    by: str | None = None
    """None while tools may start."""
    at: datetime | None = None
    """When an admin last asked for it. A resume that was asked for earlier does not end it."""
