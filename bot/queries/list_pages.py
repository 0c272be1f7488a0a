"""Lists of requests and grants, as one person may see them."""

from dataclasses import dataclass
from datetime import datetime

from store.records.absences import Absence
from store.records.base import Place, micros
from store.records.pause import Paused
from store.records.requests import Request
from store.records.screens import Position


@dataclass(frozen=True)
class Row:
    request: Request
    may_answer: bool
    may_cancel: bool
    may_mark: bool = False
    viewer: str = ""

    @property
    def has_voted(self) -> bool:
        return any(vote.by == self.viewer for vote in self.request.routing.votes)

    @property
    def position(self) -> Position:
        return micros(self.request.opened_at), self.request.id


@dataclass(frozen=True, kw_only=True)
class Paging:
    """Where a page stands in its list, and what stays from the last time that it was drawn."""

    previous: Position | None = None
    """Where the page before it ends, if there is one."""
    next: Position | None = None
    """Where the next page starts, if there is one."""
    was_paged: bool = False
    ignored: str = ""
    """The row on which a press did not count."""

    @property
    def is_paged(self) -> bool:
        """Whether it has page buttons. Once they are there they stay, or rows would move."""
        return bool(self.previous or self.next or self.was_paged)


@dataclass(frozen=True)
class Page(Paging):
    rows: list[Row]
    now: datetime
    total: int | None = None
    """Of all its pages. A row that is kept only for its place does not count."""
    is_estimate: bool = False
    pauses: tuple[Paused, ...] = ()


@dataclass(frozen=True)
class Home:
    sections: dict[str, Page]
    pauses: tuple[Paused, ...]
    away: Absence | None


@dataclass(frozen=True)
class GrantRow:
    id: str
    tool: str
    owner: str
    requester: str | None
    place: Place | None
    until: datetime | None
    """None once it has ended."""


@dataclass(frozen=True)
class GrantPage(Paging):
    rows: list[GrantRow]
    total: int
    pauses: tuple[Paused, ...]
