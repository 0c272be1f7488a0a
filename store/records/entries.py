"""What waits in lanes. A lane's name starts with its group: `work`, `timers` or `outbox`."""

import secrets
from datetime import datetime
from typing import ClassVar, Literal

from store.records.asks import Arguments
from store.records.base import Frozen, Place
from store.records.notes import Note
from store.records.requests import PostedCard

KINDS: dict[str, type["Entry"]] = {}


class Entry(Frozen):
    kind: ClassVar[str]

    def __init_subclass__(cls, *, kind: str = "") -> None:
        super().__init_subclass__()
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    @property
    def lane(self) -> str:
        raise NotImplementedError


def inbox(thread: str) -> str:
    return f"work:thread:{thread}"


class IncomingMessage(Entry, kind="said"):
    thread: str
    place: Place
    by: str | None
    text: str
    ts: str | None = None
    addressed: bool = True
    """False for a follow-up that does not mention the bot."""
    admitted: bool = False
    """Its author was already found to be allowed."""
    caller: str = ""
    """The name of the API token that sent it, if one did."""

    @property
    def lane(self) -> str:
        return inbox(self.thread)


class ResumeThread(Entry, kind="wake"):
    """One of the thread's requests was settled."""

    thread: str
    request: str

    @property
    def lane(self) -> str:
        return inbox(self.thread)


class DeleteThread(Entry, kind="forget"):
    """The thread's run was deleted."""

    thread: str
    caller: str

    @property
    def lane(self) -> str:
        return inbox(self.thread)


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


Verb = Literal[
    "approve", "deny", "grant", "edit", "answer",
    "escalate", "reassign", "cancel", "override_approve", "override_deny",
    "mark_done", "mark_failed",
    "approve_all", "deny_all", "cancel_all",
    "pause", "resume", "away", "back", "revoke",
]  # fmt: skip


class Action(Entry, kind="action"):
    """Something that a person did. It is queued only when it cannot be judged at once."""

    verb: Verb
    by: str
    subject: str = ""
    """The ID of a request, a batch or a grant."""
    seen: str | None = None
    """The state of the subject that the pressed button showed."""
    reason: str = ""
    whom: str | None = None
    until: str = ""
    """A day, as they typed it."""
    arguments: Arguments | None = None
    place: Place | None = None
    """Where to answer them privately."""
    url: str = ""
    """Where to answer their command."""
    nonce: str | None = None
    """Equal when the same press or command is delivered twice."""
    queued_at: datetime | None = None
    pressed: PostedCard | None = None
    refresh: ShowScreen | None = None
    """The list or App Home that they acted from."""

    @property
    def lane(self) -> str:
        return f"work:action:{self.subject}:{self.by}"


class RecheckIndex(Entry, kind="sweep"):
    """Look again at each request of an index, from a score on."""

    index: str
    start: int | None = None

    @property
    def lane(self) -> str:
        return f"timers:sweep:{self.index}"


class TimerDue(Entry, kind="tick"):
    """A record's timer is due."""

    table: str
    id: str

    @property
    def lane(self) -> str:
        return inbox(self.id) if self.table == "thread" else f"timers:{self.table}:{self.id}"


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


class PostReply(Post, kind="reply"):
    markdown: str
    part: int = 0
    """How many of its messages are posted."""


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
