"""A thread: one conversation and its session."""

from datetime import datetime
from typing import Literal

from store.records.asks import Ask
from store.records.base import Place, Record
from store.records.calls import Call, Caller, is_merely_named
from store.records.messages import IncomingMessage, SharedFile
from store.records.requests import Requester


class Thread(Record):
    """Changed only by the worker that leases its inbox."""

    table = "thread"

    place: Place
    status: Literal["pending", "suspended", "completed", "failed"] = "pending"
    """As its last turn left it. That a turn is in progress shows in the inbox's lease."""
    run: str = ""
    """The ID of its run, if it was started over the API."""
    caller: Caller | None = None
    """The API caller whose message began the turn, if it was not a person's."""
    requester: str | None = None
    words: str = ""
    earlier: tuple[Requester, ...] = ()
    """The other requesters of whatever the agent asks for next."""
    heard_from: tuple[str, ...] = ()
    """Whose text or files the agent has read since the list of requesters began."""
    held_since: datetime | None = None
    """When the latest instruction was written, if it was held."""
    approved: bool = False
    """A person has approved a call since the latest instruction, so the next starts a new list."""
    batch: tuple[str, ...] = ()
    """The requests that it waits for."""
    held: tuple[IncomingMessage, ...] = ()
    automatic: int = 0
    """Turns in a row that waited for nobody."""
    refused: tuple[str, ...] = ()
    """Digests of the calls that were refused since a person last wrote."""
    asked_ts: str = ""
    """When the latest instruction was given, by Slack's clock."""
    read_at: datetime | None = None
    """When its words were read. An edit after that has not reached the agent."""
    rested_at: datetime | None = None
    """When a turn last ended with nothing to wait for."""
    authors: tuple[str, ...] = ()
    """Whose text the session holds from before `heard_from` last began anew."""
    seen_ts: str = ""
    """The agent has read the Slack thread up to here."""
    reset_ts: str = ""
    forgetful: bool = False
    """The agent kept nothing of its last turn, as after a workflow's run, and must read anew."""
    spent_stops: tuple[str, ...] = ()
    """The timestamps of the latest stops that have acted."""
    unreported: tuple[str, ...] = ()
    """Ended requests whose outcome the next reply must state."""
    bot_turns: int = 0
    """Instructions in a row that came from bots."""
    speaker: dict[str, str] = {}
    """The requester's name, e-mail address and time zone, so that a resume needs no look-up."""
    sender: str = ""
    """The name of the workflow or webhook that gave the latest instruction, if one did."""
    files: tuple[SharedFile, ...] = ()
    """Those that came with the requesters' instructions, for the cards."""
    is_private: bool = False
    """The agent remembers a call or a message that outsiders may not read, so it may repeat it."""
    direct: bool = False

    @property
    def requesters(self) -> tuple[str, ...]:
        earlier = tuple(one.user for one in self.earlier)
        return (*earlier, self.requester) if self.requester else earlier

    @property
    def is_merely_named(self) -> bool:
        return is_merely_named(self.requester, self.caller)

    def call_for(self, ask: Ask, now: datetime) -> Call:
        """What the agent asks for here, as the policy sees it."""
        return Call(
            ask=ask,
            at=now,
            channel=self.place.channel,
            caller=self.caller,
            requester=self.requester,
            earlier=[one.user for one in self.earlier],
            named_earlier=[one.user for one in self.earlier if one.is_merely_named],
        )


class Session(Record):
    table = "session"

    state: str
    framework: str
    secrets: tuple[str, ...] = ()
    """Values that cards masked, so that the model's replies can be masked too."""


def thread_id(place: Place) -> str:
    return f"{place.channel}:{place.thread_ts}"
