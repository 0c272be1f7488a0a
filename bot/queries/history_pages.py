"""A page of the history. Pure values, so that the views may import them."""

from dataclasses import dataclass

from bot.audit.summary import Summary
from bot.queries.history_query import Query


@dataclass(frozen=True)
class Cursor:
    """Where a page starts: just beyond a request's number, so that new decisions do not move it."""

    beyond: int | None = None
    older: bool = True


@dataclass(frozen=True)
class HistoryPage:
    query: Query
    rows: list[Summary]
    """Newest first."""
    newer: Cursor | None
    older: Cursor | None
    is_behind: bool
    """The index lags, so the latest decisions may be missing."""
    is_damaged: bool = False
    """Events that belong here are gone or unreadable."""
