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
    """A new message. Its lane is its thread, or else its channel."""

    to: Place
    tag: str = ""
    """Set when queued, and sent along, so that a post whose reply was lost can be found."""
    queued: float = 0
    timed: bool = False
    """Whether a timer sends it, so that it has a lane where nobody waits behind it."""
    source: tuple[str, ...] = ()
    """The API caller that it is for, and its session. Each has a lane, so they take turns."""

    @property
    def lane(self) -> str:
        return self._lane_for(self.source)

    @property
    def _ping_lane(self) -> str:
        """A caller's sessions share it, so that their DMs can become one digest."""
        return self._lane_for(() if self.timed else self.source[:1])

    def _lane_for(self, source: tuple[str, ...]) -> str:
        if self.timed:
            return ":".join(("outbox:timed", self.to.channel, *source))
        thread = [self.to.thread_ts] if self.to.thread_ts else []
        return ":".join(("outbox:post", self.to.channel, *thread, *source))


Why = Literal["asked", "escalated", "covering", "reminder", "unknown"]


class PostCard(Post, kind="card"):
    request: str
    reader: str | None = None
    why: Why = "asked"
    round: str = ""
    """Equal for the requests of one bundle that ping for the same reason at the same step."""
    bundle: str | None = None
    first: bool = False
    """Whether it is the first DM of its wave, which goes ahead of other requests' further ones."""

    @property
    def lane(self) -> str:
        return self._ping_lane if self.reader else super().lane


class PostDigest(Post, kind="digest"):
    """One DM in the place of a person's backlog of cards and reminders."""

    requests: tuple[str, ...]

    @property
    def lane(self) -> str:
        return self._ping_lane


class PostSummary(Post, kind="summary"):
    batch: str


class Offer(Frozen):
    """A button under a note."""

    label: str
    action: str
    subject: str
    thread: Place | None = None
    """Where its subject is, to link to."""


class PostNote(Post, kind="note"):
    note: Note
    offer: Offer | None = None
    about: str | None = None
    """A request. Where `to` names no thread, the note goes under its card."""
    occasion: str = ""
    """Of the notes with the same occasion, only the first is posted."""
    link: Place | None = None
    """A thread to link to after it."""
    ping: tuple[str, ...] = ()
    """The people in the note who are mentioned. The others are named, which notifies nobody."""
    meant_for: tuple[str, ...] = ()
    """Who gets it whole by DM, if part of it is hidden from outsiders."""
    asked_by: str = ""
    """The approver whose question it is, which somebody must get whole."""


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
    private: bool = False
    """Whether its words and files are hidden from outsiders."""
    meant_for: tuple[str, ...] = ()
    """Who gets them by DM in that case."""
    part: int = 0
    """How many of its messages are posted."""
    names: dict[str, str] = {}
    """Of the people that it mentions, kept so that each attempt breaks it at the same places."""


class PostPrompt(Post, kind="prompt"):
    """An API caller's message, which goes on to the inbox once it is posted."""

    run: str
    said: IncomingMessage


class Callback(Entry, kind="callback", lane="outbox:callback:{caller}:{table}:{id}"):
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


class PostEphemeral(Entry, kind="whisper", lane="outbox:private:{user}"):
    user: str
    note: Note
    offer: Offer | None = None
    place: Place | None = None
    url: str = ""
    replaces: bool = False
    """It takes the place of the message that the URL belongs to."""


class Press(Frozen):
    """A copy that someone pressed, and the response URL that can redraw it."""

    card: PostedCard
    url: str = ""
    uses: int = 0


class UpdateCards(Entry, kind="repaint", lane="outbox:repaint:{table}:{id}"):
    """Redraw every copy of a request or a batch. With `only`, just those that the fields name."""

    table: Literal["request", "batch"]
    id: str
    only: tuple[PostedCard, ...] | None = None
    """Copies that someone looks at."""
    press: Press | None = None
    later: tuple[PostedCard, ...] = ()
    """Copies that follow when there is room."""
    dm_cursor: int | None = None
    """Where to resume redrawing DM copies, as a score in their index."""
    done: tuple[PostedCard, ...] = ()
    """The DMs among those that were drawn out of turn."""


class HideCards(Entry, kind="hide", lane="outbox:hide:{channel}"):
    """Redraw all the cards in a channel, because it has been shared with another organisation."""

    channel: str
    former: str = ""
    """Its ID until then, if sharing has changed that. Its cards are moved to the new one."""
    source: int = 0
    cursor: int = 0
    """Where to resume: in which set of requests, and how far into it."""
