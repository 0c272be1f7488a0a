"""A caller's quiet call: a request of which next to nothing is stored.

What it was is in its event, and how far it got is in a `QuietCall`. The store makes a `Request` of
the two, so that the same rules start and end it. It has no timer, and is in no index.
"""

import hashlib
from datetime import datetime

from store.records.base import Frozen
from store.records.requests import Run

_ID_LENGTH = 20


def quiet_id(key: str) -> str:
    """The ID follows from the caller's key, so that one value answers for both."""
    return hashlib.sha256(key.encode()).hexdigest()[:_ID_LENGTH].upper()


def is_quiet_id(id: str | None) -> bool:
    return len(id or "") == _ID_LENGTH


class QuietCall(Frozen):
    """Enough for its key to run once, even when its event is gone."""

    payload: str = ""
    """The hash of its event's payload."""
    at: datetime
    caller: str
    tool: str
    digests: str
    call_hash: str = ""
    deadline: datetime | None = None
    rule_deadline: datetime | None = None
    """As in `Request`. Both are dropped once it has started or ended."""
    run: Run
    """Without a decision while that is its rule's."""
