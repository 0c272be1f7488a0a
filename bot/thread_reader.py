"""Reading Slack's threads and files: the contract that `handlers` fulfils."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from bot.runner import File
from store.errors import NodgateError
from store.records.activity import Line
from store.records.base import Place
from store.records.messages import Quote, SharedFile


@dataclass(frozen=True)
class Message:
    """All that a reader sees in a Slack message, as it was typed."""

    ts: str
    text: str
    user: str | None = None
    app: str = ""
    """The bot ID of the app, workflow or webhook that posted it."""
    sender: str = ""
    """The name of the workflow or webhook, which has no `user`."""
    quotes: tuple[Quote, ...] = ()
    files: tuple[SharedFile, ...] = ()
    mentions_bot: bool = False
    names_others: bool = False
    ours: bool = False
    copy_of: tuple[str, str] | None = None
    """The table and ID of the request or batch, if this is our DM to an approver about one."""
    label: dict[str, Any] = field(default_factory=dict)
    """The metadata that we sent along, if it is ours."""

    @property
    def author(self) -> str:
        return self.user or self.app

    def as_line(self) -> Line:
        extras = [f"[{quote.source}] {quote.text}" for quote in self.quotes]
        extras += [f"[file {file.name}]" if file.name else "[a file]" for file in self.files]
        return Line(
            ts=self.ts,
            author=self.author,
            sender=self.sender,
            text="\n".join(filter(None, [self.text, *extras])),
            addressed=self.mentions_bot,
            names_others=self.names_others,
            by_app=bool(self.app),
        )


class UnreadableError(NodgateError):
    """Trying again will not help. The message says why, in words for the person."""


class ThreadReader(Protocol):
    """Each method raises UnreadableError, or LookupFailedError if Slack may answer later."""

    async def read(self, place: Place, *, after: str, before: str) -> list[Message]:
        """The thread's first message, and its replies between two timestamps.

        For a place that is no thread, the channel's own messages between them.
        """

    def in_background(self) -> AbstractContextManager[None]:
        """Let what is read in the block give way to what people wait for."""

    async def describe(self, file: SharedFile) -> SharedFile:
        """The file with its name, type and size, which some events leave out."""

    async def download(self, file: SharedFile, *, most: int) -> File:
        """Fetch a described file, unless it has more than `most` bytes."""
