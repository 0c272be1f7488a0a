"""The copies in people's DMs. They are kept apart from what they show, which no DM rewrites."""

from datetime import datetime

from store.records.base import Record, micros
from store.records.requests import PostedCard


def copies_of(table: str, id: str) -> str:
    """The index of the DMs that show a request or a batch, oldest first."""
    return f"copies:{table}:{id}"


class DirectCopies(Record):
    """One person's copies of one request or batch. Its ID is their index, a colon and theirs."""

    table = "dm"

    since: datetime
    copies: tuple[PostedCard, ...] = ()

    def indexes(self) -> dict[str, int]:
        return {self.id.rpartition(":")[0]: micros(self.since)}
