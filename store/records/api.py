"""What API callers know by keys of their own. A record's ID is `keyed(caller, key)`."""

import hashlib
from datetime import datetime
from typing import Literal

from store.records.base import Place, Record


def keyed(caller: str, key: str) -> str:
    """Join a token's name and a key. That is unambiguous, because a token's name holds no colon."""
    return f"{caller}:{key}"


def session_id(caller: str, requester: str | None, name: str) -> str:
    """Name a session so that no other token or requester shares it, and no thread either."""
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:24]
    return f"session:{caller}:{requester or ''}:{digest}"


class RequestKey(Record):
    """The request that a key stands for. It is retired with that request."""

    table = "ticket"

    request: str
    requester: str | None = None
    """As the caller wrote it, so that a retry needs no look-up."""


class ApiRun(Record):
    """A caller's side of a thread. It is retired with that thread."""

    table = "run"

    caller: str
    key: str
    thread: str
    place: Place
    """Without a `thread_ts` until Slack has taken the first message."""
    written_at: datetime
    messages: tuple[str, ...] = ()
    """Digests of the latest messages, by which a retry is known."""
    unanswered: int = 0
    status: Literal["pending", "in_progress", "suspended", "completed", "failed"] = "pending"
    requests: tuple[str, ...] = ()
    """Those opened since the run was last at rest."""
    reply: str = ""
    error: str = ""


class ThreadAlias(Record):
    """Leads from a run's Slack thread, by `thread_id`, to the thread that holds its session."""

    table = "alias"

    thread: str
