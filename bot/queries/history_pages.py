"""A page of the history. Pure values, so that the views may import them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.audit.summary import Summary
from bot.queries.history_query import Query
from store.records.requests import Request


@dataclass(frozen=True)
class Cursor:
    """Where a page starts: just beyond a request's number, so that new decisions do not move it."""

    beyond: int | None = None
    older: bool = True
    rank: int = 0
    """Among the best matches: how many come before it."""


@dataclass(frozen=True)
class HistoryPage:
    query: Query
    rows: list[Summary]
    """Newest first, or else the best first."""
    newer: Cursor | None
    older: Cursor | None
    is_behind: bool
    """The index lags, so the latest decisions may be missing."""
    is_damaged: bool = False
    """Events that belong here are gone or unreadable."""
    is_closest: bool = False
    """Nothing matched in full, so these are the best matches."""
    is_other_time: bool = False
    """Not even those were in the time that was asked for."""
    unmatched: tuple[str, ...] = ()
    """The words that nothing has."""
    stored: Mapping[str, Request] = field(default_factory=dict)
    """The rows' requests that are not retired yet, which know where their cards are."""
