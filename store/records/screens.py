"""A person's wish to see a list or their App Home."""

from typing import Literal

from store.records.entries import Entry


class ShowScreen(Entry, kind="show"):
    """Draw one person's App Home, or answer their command or list through its `url`."""

    user: str
    what: Literal["home", "list", "all", "request", "grants"]
    subject: str = ""
    start: int | None = None
    url: str = ""
    replace: bool = False

    @property
    def lane(self) -> str:
        return f"outbox:private:{self.user}"
