"""Lists of requests, as one person may see them."""

from dataclasses import dataclass
from datetime import datetime

from store.records.absences import Absence
from store.records.requests import Request


@dataclass(frozen=True)
class Row:
    request: Request
    may_answer: bool
    may_cancel: bool


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    next: int | None
    """Where the next page starts, if there is one."""
    now: datetime


@dataclass(frozen=True)
class Home:
    sections: dict[str, Page]
    paused_by: str | None
    away: Absence | None
