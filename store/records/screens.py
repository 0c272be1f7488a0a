"""A person's wish to see a list or their App Home, and the lists that they have open."""

from datetime import datetime
from typing import Literal

from store.records.base import Record, micros
from store.records.entries import Entry

OPEN_SCREENS = "open_screens"
"""The index of the screens that follow changes, by when each stops doing so."""
Position = tuple[int, str]
"""A row's score and ID. The rows of a list are in this order."""
Screen = Literal["home", "list", "all", "request", "grants", "policy", "stats", "bundle", "details"]
MODALS = ("bundle", "details")
"""Of the other screens, `home` is the App Home and the rest are private messages."""


class ShowScreen(Entry, kind="show"):
    """Draw one person's App Home or modal, or answer their command or press through its `url`."""

    user: str
    what: Screen
    subject: str = ""
    """The ID of a request or a bundle, or the period of the figures."""
    start: int | None = None
    """The score at which the page starts."""
    start_id: str = ""
    """Tells apart the rows that have that score."""
    backwards: bool = False
    """Show the page that ends just before `start`."""
    section: str = ""
    """The part of Home whose page is turned."""
    kept: tuple[str, ...] = ()
    """The rows that a message shows, which must keep their places."""
    paged: bool = False
    """Whether that message shows page buttons, which must stay too."""
    ignored: str = ""
    """The row on which a press did not count, because the rows had just moved."""
    url: str = ""
    view: str = ""
    """The ID of the modal."""
    replace: bool = False
    """Whether they are already looking at it."""
    follows: bool = False
    """Nobody asked for it: something may have changed since it was drawn."""

    @property
    def lane(self) -> str:
        if self.follows:
            return f"outbox:follow:{self.user}:{self.what}"
        return f"outbox:private:{self.user}"


class OpenScreen(Record):
    """What a person's App Home or modal shows, so that it can be drawn again with no row moved."""

    table = "screen"

    user: str
    what: Screen
    subject: str = ""
    view: str = ""
    rows: dict[str, tuple[str, ...]] = {}
    """The requests of each section."""
    paged: tuple[str, ...] = ()
    """The sections that show page buttons."""
    ignored: str = ""
    """The row that says, until the next press, that the last one did not count."""
    digest: str = ""
    """Of what was last sent, so that the same is not sent again."""
    follows_until: datetime

    def indexes(self) -> dict[str, int]:
        return {OPEN_SCREENS: micros(self.follows_until)}


def screen_id(user: str, what: Screen) -> str:
    return f"{user}:{what}"
