"""Noes that were acknowledged, and wait in a lane to be judged."""

from store.records.base import Record

EVERYTHING = "all"
"""The ID under which a pause waits."""


class PendingVeto(Record):
    """Keyed by the request or grant that the noes are about. It exists only while there are any."""

    table = "unjudged"

    tags: tuple[str, ...] = ()
