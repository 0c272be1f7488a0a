"""The switch by which an admin keeps every gated tool from starting."""

from store.records.base import Record


class Pause(Record):
    table = "pause"

    id: str = "all"
    by: str | None = None
    """None while tools may start."""
