"""What has lately been written in a Slack thread, as far as events have told."""

from datetime import datetime
from decimal import Decimal

from store.records.base import Frozen, Place, Record
from store.records.messages import SharedFile


def order(ts: str) -> Decimal:
    """Turn a Slack timestamp into a number that sorts. An empty one comes first."""
    return Decimal(ts or 0)


class Line(Frozen):
    """One message of a thread."""

    ts: str
    author: str
    """A user's ID, or the bot ID of a workflow or a webhook."""
    sender: str = ""
    """The name of the workflow or webhook, if one wrote it."""
    text: str = ""
    addressed: bool = False
    """It mentions the bot, or is a DM to it."""
    names_others: bool = False
    by_app: bool = False
    taken: bool = False
    """It was queued as an instruction."""
    relayed: bool = False
    """It was written under a DM copy, and the bot posted it here."""
    relayed_to: tuple[str, ...] = ()
    """The approvers who got it in their DM, as the answer to a question."""
    at: datetime | None = None
    """When its event came, or that of its last edit."""
    edited: bool = False
    """It was edited, or deleted, which leaves it no text."""


class Rewording(Frozen):
    """The whole of a message that was edited, in case it has not had its turn yet."""

    edited_ts: str
    text: str
    files: tuple[SharedFile, ...] = ()


class Stop(Frozen):
    """Someone's word to stop. It reaches only what was asked for before it."""

    by: str
    ts: str
    mentioned: bool = False
    pressed: bool = False
    """It was Slack's Stop button, which is meant for us as a mention is, but cuts no tool off."""


class Question(Frozen):
    """An approver's question, whose answer goes back to their DM."""

    by: str
    request: str
    place: Place
    """The thread under their copy."""
    at: datetime
    passed_to: tuple[str, ...] = ()
    """The admins who got it in the place of its requesters, and may answer."""
    answered: bool = False


class ThreadActivity(Record):
    """Written as events come, so it is current while a turn holds the thread's inbox.

    Its ID is the `thread_id` of its place in Slack.
    """

    table = "activity"

    lines: tuple[Line, ...] = ()
    """The latest ones, in Slack's order."""
    public: bool = False
    """The thread is known to be in a public channel."""
    deleted: tuple[str, ...] = ()
    """The timestamps of messages that were deleted."""
    gone: bool = False
    """The thread no longer exists, and Slack would put a reply into the channel."""
    stops: tuple[Stop, ...] = ()
    questions: tuple[Question, ...] = ()
    hinted: tuple[str, ...] = ()
    """Who was told to mention the bot."""
    reworded: dict[str, Rewording] = {}
    """The latest ones, by the timestamp of their message."""

    def line(self, ts: str) -> Line | None:
        return next((line for line in self.lines if line.ts == ts), None)
