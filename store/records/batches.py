"""The messages that speak of several requests."""

from store.records.base import Record
from store.records.requests import PostedCard

HELD_SUFFIX = "-held"


class Batch(Record):
    """Messages that speak of a turn's requests together.

    The summaries of a bundle have the ID of its first request. The notices that they still wait
    have that ID with HELD_SUFFIX.
    """

    table = "batch"

    requests: tuple[str, ...]
    copies: tuple[PostedCard, ...] = ()
    told: tuple[str, ...] = ()
    """Who has had such a notice."""
