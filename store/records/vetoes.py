"""A deny, cancel or pause that is stored but not yet authorised. It blocks approval."""

from store.records.base import Record

EVERYTHING = "all"
"""The ID under which a pause waits."""


class PendingVeto(Record):
    """Keyed by the request or grant that the noes are about. It exists only while there are any."""

    table = "unjudged"
    tags: tuple[str, ...] = ()
