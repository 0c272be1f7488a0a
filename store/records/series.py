"""Requests that take each other's place: those with one label, or one value that supersedes."""

from store.records.base import Record


class Series(Record):
    """Every commit that must not miss another of the series saves this, so they take turns."""

    table = "series"

    approved: str = ""
    """Of the approved requests, the one with the highest `sequence`."""
    sequence: int = 0
