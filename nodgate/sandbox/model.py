"""The things in a workspace, and what a person sees of a message or a view."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from urllib.parse import quote

from nodgate.sandbox.layout import Block, Json, lay_out, lay_out_attachment
from nodgate.sandbox.markup import Mrkdwn, Names, Paragraph, Span

TEAM_ID = "TSANDBOX"
TEAM_DOMAIN = "sandbox"
OUTSIDE_TEAM_ID = "TOUTSIDE"
ORG_ID = "ESANDBOX"
APP_ID = "ASANDBOX"


@dataclass(slots=True)
class Person:
    id: str
    handle: str
    name: str
    title: str = ""
    email: str = ""
    guest: bool = False
    external: bool = False
    bot: bool = False
    deleted: bool = False
    time_zone: str = "UTC"
    webhook: bool = False
    """A workflow or a webhook, which is a bot without a user."""
    system: bool = False
    """Slack itself."""

    @property
    def team_id(self) -> str:
        return OUTSIDE_TEAM_ID if self.external else TEAM_ID

    @property
    def bot_id(self) -> str | None:
        return f"B{self.id[1:]}" if self.bot else None


@dataclass(slots=True)
class Group:
    id: str
    handle: str
    members: list[str]


@dataclass(slots=True)
class Channel:
    """`kind` is Slack's channel_type: channel, group (a private channel) or im."""

    id: str
    name: str
    members: list[str]
    kind: str
    with_bot: bool = True
    archived: bool = False
    shared: bool = False
    """Whether it is shared with another organisation, even if nobody from there has joined."""
    # Each list is in order of ts.
    log: list["Message"] = field(default_factory=list, repr=False)
    top_level: list["Message"] = field(default_factory=list, repr=False)
    replies: dict[str, list["Message"]] = field(default_factory=dict, repr=False)
    by_ts: dict[str, "Message"] = field(default_factory=dict, repr=False)


@dataclass(eq=False, slots=True)
class File:
    """An uploaded file. `mode` is Slack's: hosted, hidden_by_limit or external."""

    id: str
    name: str
    title: str
    mimetype: str
    created: datetime
    content: bytes = field(repr=False)
    mode: str = "hosted"
    external_url: str | None = None
    owner: Person | None = None
    site: str = ""
    """The sandbox's URL."""
    channels: list[str] = field(default_factory=list)
    awaited_bytes: int | None = None
    """The length that the app announced, until it completes the upload."""

    @property
    def permalink(self) -> str:
        return f"{self.site}files/{self.owner.id if self.owner else ''}/{self.id}/{self.url_name}"

    @property
    def url_name(self) -> str:
        return quote(self.name, safe="")

    def block(self) -> Block:
        span = Span("link", self.name, self.external_url or self.permalink)
        if self.mode == "hidden_by_limit":
            span = Span("text", "This file is hidden by the workspace's plan.")
        return Block("file", self.id, [Paragraph("text", [span])])


class Surface(ABC):
    """Something that a person reads and that may have buttons."""

    __slots__ = ()

    @abstractmethod
    def layout(self) -> list[Block]: ...

    @property
    def shown(self) -> str:
        """The text that a reader sees, a line or more for each block. Dates show their fallback."""
        return "\n".join(text for block in self.layout() if (text := block.shown))

    @property
    def buttons(self) -> list[str]:
        return [button["text"]["text"] for block in self.layout() for button in block.buttons]

    @property
    def links(self) -> list[str]:
        """Every URL that a click would open, those of buttons included."""
        found = []
        for block in self.layout():
            found += [span.target for span in block.spans() if span.kind == "link"]
            found += [button["url"] for button in block.buttons if "url" in button]
        return found


@dataclass(eq=False, repr=False, slots=True)
class Message(Surface):
    """A live message: it changes when the app updates it. `channel` and `user` are IDs."""

    channel: str
    ts: str
    author: Person
    text: str
    reader: Mrkdwn
    from_bot: bool = False
    thread_ts: str | None = None
    blocks: list[Json] = field(default_factory=list)
    attachments: list[Json] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    through_app: bool = False
    """Whether a person posted it through some other app."""
    metadata: Json | None = None
    reactions: list[str] = field(default_factory=list)
    only_for: str | None = None
    """The handle of the one person who sees it, if it is ephemeral."""
    edited: str | None = None
    deleted: bool = False
    acked: bool = False
    """Whether the app has acknowledged an event for this message of a person's."""

    @property
    def user(self) -> str:
        return self.author.id

    def text_block(self) -> Block:
        return Block("section", text=self.reader.read(self.text))

    def layout(self) -> list[Block]:
        names = self.reader.names
        return [
            *(lay_out(self.blocks, names) if self.blocks else [self.text_block()]),
            *(file.block() for file in self.files),
            *(lay_out_attachment(attachment, names) for attachment in self.attachments),
        ]

    def snapshot(self) -> "Message":
        """The message as it is now, as on a screen that has not caught up."""
        return replace(self, blocks=copy.deepcopy(self.blocks), reactions=list(self.reactions))

    def __repr__(self) -> str:
        place = f"{self.channel}/{self.thread_ts}" if self.thread_ts else self.channel
        private = f" to {self.only_for} only" if self.only_for else ""
        buttons = "".join(f" [{label}]" for label in self.buttons)
        return f"<{place} {self.ts} {self.author.handle}{private}: {self.shown[:400]!r}{buttons}>"


@dataclass(eq=False, repr=False, slots=True)
class View(Surface):
    """A person's modal or Home tab, live like a message."""

    id: str
    person: str
    content: Json
    hash: str
    names: Names
    root_id: str
    previous_id: str | None = None

    @property
    def blocks(self) -> list[Json]:
        return list(self.content["blocks"])

    @property
    def title(self) -> str:
        return str(self.content["title"]["text"]) if "title" in self.content else "Home"

    def layout(self) -> list[Block]:
        return lay_out(self.blocks, self.names)

    def __repr__(self) -> str:
        return f"<{self.title} of {self.person}: {self.shown[:400]!r} {self.buttons}>"


@dataclass(frozen=True, slots=True)
class Reply:
    """How the app answered a press, a command or a submission."""

    acked: bool
    seconds: float
    message: Message | None = None
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Ping:
    """A notification. `why` is dm, user, usergroup, here, channel or everyone."""

    person: str
    message: Message
    why: str


@dataclass(frozen=True, slots=True)
class Call:
    """A Web API call. `at` is when it arrived, by time.monotonic()."""

    method: str
    args: Json
    error: str | None
    at: float


@dataclass(frozen=True, slots=True)
class Suggestion:
    """Something that the page offers to type, as `person` in `channel` (a name, or "dm")."""

    person: str
    channel: str
    text: str
    hint: str = ""
    prelude: Callable[[], Awaitable[Message | None]] | None = None
    """Does what comes first. If it returns a message, the text is typed in its thread."""


@dataclass(frozen=True, slots=True)
class Tip:
    """What to do next. With a `label`, a button takes the reader to that message as `person`."""

    text: str
    label: str = ""
    person: str = ""
    channel: str = ""
    thread: str | None = None
    ts: str = ""
    draft: str = ""
    """What the button puts into the thread's reply box."""


@dataclass(frozen=True, slots=True)
class Status:
    """The line under a thread that says what the app is doing."""

    text: str
    since: datetime


@dataclass(slots=True)
class Trigger:
    person: str
    issued: float
    used: bool = False


@dataclass(slots=True)
class ResponseUrl:
    person: str
    channel: Channel
    source: Message | None
    issued: datetime
    uses: int = 0
