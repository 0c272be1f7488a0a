"""What waits to be sent to Slack, or to an API caller."""

import base64
import secrets
from datetime import datetime
from typing import Literal

from store.records.base import Frozen, Place
from store.records.entries import Entry
from store.records.messages import IncomingMessage
from store.records.notes import Note
from store.records.requests import PostedCard


class Post(Entry):
    """A new message. Its lane is its channel."""

    to: Place
    tag: str = ""
    """Set when queued, and sent along, so that a post whose reply was lost can be found."""
    queued: float = 0

    @property
    def lane(self) -> str:
        return f"outbox:post:{self.to.channel}"


Why = Literal["asked", "escalated", "covering", "reminder", "unknown"]


class PostCard(Post, kind="card"):
    request: str
    reader: str | None = None
    why: Why = "asked"
    round: str = ""
    """Equal for the requests of one bundle that ping for the same reason at the same step."""


class PostSummary(Post, kind="summary"):
    batch: str


class PostNote(Post, kind="note"):
    note: Note
    about: str | None = None
    """A request. Where `to` names no thread, the note goes under its card."""
    occasion: str = ""
    """Of the notes with the same occasion, only the first is posted."""
    ping: tuple[str, ...] = ()
    """The people in the note who are mentioned. The others are named, which notifies nobody."""


class Upload(Frozen):
    name: str
    encoded: str = ""
    """Its bytes, in Base64."""

    @classmethod
    def of(cls, name: str, content: bytes) -> "Upload":
        return cls(name=name, encoded=base64.b64encode(content).decode())

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.encoded)


class PostFile(Post, kind="file"):
    file: Upload
    uploaded: str = ""
    """Slack's ID for it, once Slack has its bytes."""


class PostReply(Post, kind="reply"):
    markdown: str
    note: Note | None = None
    """A line of our own under the agent's words. It may stand alone."""
    ping: tuple[str, ...] = ()
    """The people in the note who are mentioned. The others are named, which notifies nobody."""
    files: tuple[Upload, ...] = ()
    part: int = 0
    """How many of its messages are posted."""
    names: dict[str, str] = {}
    """Of the people that it mentions, kept so that each attempt breaks it at the same places."""


class PostPrompt(Post, kind="prompt"):
    """An API caller's message, which goes on to the inbox once it is posted."""

    run: str
    said: IncomingMessage


class Callback(Entry, kind="callback"):
    """Tell an API caller of a request, by its ID, or of a run, by its key."""

    caller: str
    table: Literal["request", "run"]
    id: str
    at: datetime
    tag: str
    """The same in every attempt."""

    @classmethod
    def of(cls, caller: str, table: Literal["request", "run"], id: str, at: datetime) -> "Callback":
        return cls(caller=caller, table=table, id=id, at=at, tag=secrets.token_hex(12))

    @property
    def lane(self) -> str:
        return f"outbox:callback:{self.caller}:{self.table}:{self.id}"


class PostEphemeral(Entry, kind="whisper"):
    user: str
    note: Note
    place: Place | None = None
    url: str = ""

    @property
    def lane(self) -> str:
        return f"outbox:private:{self.user}"


class UpdateCards(Entry, kind="repaint"):
    table: Literal["request", "batch"]
    id: str
    only: tuple[PostedCard, ...] | None = None
    """The copies that an interrupted repaint has left."""

    @property
    def lane(self) -> str:
        return f"outbox:repaint:{self.table}:{self.id}"


class SetReaction(Entry, kind="working"):
    """Show or clear the sign that a message is being worked on."""

    channel: str
    ts: str
    on: bool

    @property
    def lane(self) -> str:
        return f"outbox:working:{self.channel}"
