"""What a sender is given, and what it answers. It takes no entry off its lane itself."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from handlers.slack.client import SlackBusyError, SlackRefusedError
from store.change import Change
from store.errors import NodgateError
from store.records.entries import Entry

Write = Callable[[Change], Awaitable[None]]
"""Loads records and adds to a change. After a conflict it runs again."""


@dataclass(frozen=True)
class Job:
    entries: Sequence[Entry]
    """The head of a lane, and what waits behind it if the two can be merged."""
    again: bool
    """Whether an earlier attempt may have reached Slack."""
    urgent: bool
    """Whether a person's action queued it, and no timer."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    if_overtaken: Write | None = None
    """What to store if another worker has taken over the lane, since Slack was called anyway."""


@dataclass(frozen=True)
class Sent(Outcome):
    """The entry is done with, be it only because there was nothing left to send."""

    record: Write | None = None
    """What is stored in the commit that takes it off its lane."""
    count: int = 1
    """How many of the job's entries are done with."""
    rest: Sequence[Entry] = ()
    """What takes their place at the front of the lane."""
    queued: Sequence[Entry] = ()


@dataclass(frozen=True)
class Later(Outcome):
    wait: timedelta | None = None
    """Until there is room. None after a failure, which counts as an attempt."""
    cause: str = ""
    """How Slack failed, for the log."""


@dataclass(frozen=True)
class Refused(Outcome):
    cause: str
    code: str = ""
    """Slack's, if it was Slack that refused."""


def outcome_of(error: NodgateError) -> Later | Refused:
    if isinstance(error, SlackRefusedError):
        return Refused(str(error), error.code)
    if isinstance(error, SlackBusyError):
        return Later(error.wait)
    return Later(cause=str(error))
