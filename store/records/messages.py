"""A message on its way to the agent."""

from datetime import datetime

from store.records.base import Frozen, Place
from store.records.calls import Caller, is_merely_named
from store.records.entries import Entry, inbox


class SharedFile(Frozen):
    """A file in a Slack message. Events from a shared channel give only its ID."""

    id: str
    name: str = ""
    media_type: str = ""
    size: int = 0
    url: str = ""
    """Where the bot downloads it."""
    link: str = ""
    """Where people open it."""


class Quote(Frozen):
    """Someone else's words inside a message: a forward, or a link's preview."""

    source: str
    text: str
    author: str | None = None
    """Their user ID, if Slack gives one."""
    files: tuple[SharedFile, ...] = ()


class IncomingMessage(Entry, kind="said", lane=inbox("{thread}")):
    thread: str
    place: Place
    by: str | None
    """None for a workflow or a webhook, and for an API caller who names nobody."""
    text: str
    ts: str | None = None
    addressed: bool = True
    """False for a follow-up that does not mention the bot."""
    admitted: bool = False
    """Its author was already found to be allowed."""
    caller: Caller | None = None
    """The program that sent it through the API, if one did."""
    app: str = ""
    """The bot ID of the app, workflow or webhook that posted it, if one did."""
    sender: str = ""
    """The name of the workflow or webhook."""
    direct: bool = False
    """It is in a DM with the bot."""
    from_outside: bool = False
    """It was written as a new DM, and not in the thread that it is about."""
    edited_ts: str = ""
    """When an edit made it an instruction."""
    quotes: tuple[Quote, ...] = ()
    files: tuple[SharedFile, ...] = ()
    received_at: datetime | None = None

    @property
    def verified_by(self) -> str | None:
        """Its author, unless a caller merely named them."""
        return None if is_merely_named(self.by, self.caller) else self.by

    @property
    def private_place(self) -> Place:
        """Where its author sees a private answer. A thread shows one only once it has replies."""
        on_top = self.from_outside or self.ts == self.place.thread_ts
        return self.place.evolve(thread_ts=None) if on_top else self.place

    @property
    def given_ts(self) -> str:
        """When it became an instruction, by Slack's clock."""
        return self.edited_ts or self.ts or ""


class StopMessage(IncomingMessage, kind="stop"):
    """A word to stop, which has already acted. This entry tidies up and answers its author."""

    pressed: bool = False
    """It was Slack's Stop button, and no message."""
