"""What goes to Slack first, when there is not room for everything."""

from enum import IntEnum

from store.records.entries import Entry
from store.records.outbox import Post, PostCard, SetReaction
from store.records.screens import ShowScreen
from store.records.status_lines import ShowStatus


class Priority(IntEnum):
    AWAITED = 0
    """A card, its first DM, a reply, an answer, the pressed copy and the thread's card."""
    SOON = 1
    """A request's other DMs, and the status line."""
    UNATTENDED = 2
    """What follows from a timer, such as an expired card and the reply to it."""
    TIMED = 3
    """Reminders, escalations and later waves."""
    CATCH_UP = 4
    """The other copies of a request that has been decided."""
    SPARE = 5
    """The other copies of one that still waits, and App Homes that follow changes."""


KEPT_FREE = {
    Priority.AWAITED: 0.0,
    Priority.SOON: 0.35,
    Priority.UNATTENDED: 0.5,
    Priority.TIMED: 0.6,
    Priority.CATCH_UP: 0.7,
    Priority.SPARE: 0.85,
}
"""The share of each bucket that a priority leaves to those above it."""


def priority_of(entry: Entry, *, urgent: bool) -> Priority:
    """Rank an entry. `urgent` says that a person's action queued it, and no timer."""
    match entry:
        case ShowScreen(follows=True):
            return Priority.SPARE
        case Post(timed=True):
            return Priority.TIMED
        case _ if not urgent:
            return Priority.UNATTENDED
        case PostCard(reader=str(), first=False):
            return Priority.SOON
        case ShowStatus() | SetReaction():
            return Priority.SOON
    return Priority.AWAITED
