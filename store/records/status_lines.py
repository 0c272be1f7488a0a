"""The status under a thread, which says whether the agent works or waits."""

from datetime import datetime
from typing import Literal

from store.records.base import Place, Record
from store.records.entries import Entry

State = Literal["active", "processing", "suspended"]
"""Slack's words for an agent that rests, works, or waits for a person."""


class ShowStatus(Entry, kind="status", lane="outbox:status:{place.channel}:{place.thread_ts}"):
    """Bring a thread's status up to date. The sender looks up what that is."""

    place: Place
    thread: str = ""
    turn: str = ""
    """The token of a turn's lease. The agent works for as long as that holds."""
    ts: str = ""
    """The message that gets 👀 where Slack refuses a status. Outside a thread, loses it."""
    unsure: bool = False
    """Slack may show something other than what is recorded."""


class StatusLine(Record):
    """What a thread shows. There is none while it shows nothing, and should show nothing."""

    table = "status"

    about: ShowStatus
    """What its timer queues."""
    state: State = "active"
    since: datetime
    as_session: bool = False
    eyes: str = ""
    """The message that has 👀 instead."""
