"""The line under a thread that says what the agent is doing."""

from datetime import datetime

from store.records.base import Place, Record
from store.records.entries import Entry


class ShowStatus(Entry, kind="status"):
    """Set a thread's status line, or clear it. Of those that wait together, the last counts."""

    place: Place
    words: str = ""
    """What follows the bot's name, such as "is thinking…". Without any, the line is cleared."""
    ts: str = ""
    """The message that gets 👀 where Slack refuses a status line. Outside a thread, loses it."""
    renewal: bool = False
    """Show again whatever is shown, before Slack takes it down."""

    @property
    def lane(self) -> str:
        return f"outbox:status:{self.place.channel}:{self.place.thread_ts}"


class StatusLine(Record):
    """What a thread shows now. There is none while it shows nothing."""

    table = "status"

    shown: ShowStatus
    since: datetime
    as_reaction: bool = False
