"""A change: everything that one commit checks and writes, all or nothing."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import JsonValue

from store.records.base import Record
from store.records.entries import Entry, TimerDue
from store.records.events import AuditEvent
from store.records.outbox import Post
from store.records.quiet_calls import QuietCall
from store.records.requests import Request


@dataclass(frozen=True)
class Lease:
    """The right to work on the head of a lane, until another worker is given it."""

    lane: str
    token: str
    head: str
    """The entry, as stored."""
    attempt: int
    """1 the first time that this entry is taken."""
    length: int
    urgent: bool


@dataclass(frozen=True)
class Bound:
    """An index must have at most so many rows from a score on, or the commit is a conflict."""

    index: str
    since: int
    most: int


@dataclass
class Change:
    urgent: bool = True
    """Whether a person waits for it. The work that timers cause yields to such changes."""
    durable: bool = False
    """Whether to wait for Redis's replicas, because a tool is about to start."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    expected: list[Record] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    saved: list[Record] = field(default_factory=list)
    idle_since: dict[tuple[str, str], datetime | None] = field(default_factory=dict)
    """For each saved record, by its table and ID."""
    deleted: list[Record] = field(default_factory=list)
    pushed: list[tuple[Entry, timedelta]] = field(default_factory=list)
    requeued: list[Entry] = field(default_factory=list)
    """Entries to put at the front of the finished lane, in this order."""
    quiet_id: str = ""
    """No quiet call may have this ID yet."""
    quiet_call: QuietCall | None = None
    """To be stored under that ID. The change's last event says what it was."""
    fired: list[TimerDue] = field(default_factory=list)
    events: list[AuditEvent] = field(default_factory=list)
    dedupe_key: str | None = None
    """A key that only one change may ever carry, for as long as Slack may resend."""
    lease: Lease | None = None
    """The commit is refused unless this lease still holds."""
    popped: int = 0
    parked: str | None = None
    unparked: list[str] = field(default_factory=list)
    """Rows to take off the list of parked entries."""
    run: str = ""
    """If set, what it expects counts as changed once Redis has another `run_id`."""
    writes: int = 0
    """And likewise unless Redis has counted so many writes of this process."""
    has_receipt: bool = True
    """Without one, a resend finds its own write a conflict. Its maker must then know it again."""
    failed_on: str = ""
    """The key whose check failed, once a commit has been refused."""

    @property
    def is_empty(self) -> bool:
        records = self.saved or self.deleted
        entries = self.pushed or self.popped or self.fired or self.unparked
        return not (records or entries or self.events or self.dedupe_key)

    def expect(self, record: Record) -> None:
        """Fail if the record changed since it was loaded; version 0 expects that there is none."""
        self.expected.append(record)

    def save(self, record: Record, *, idle_since: datetime | None = None) -> None:
        """The timer of a record that is idle comes due when the store's retention is over."""
        self.expect(record)
        self.idle_since[record.table, record.id] = idle_since
        self.saved.append(record)

    def delete(self, record: Record) -> None:
        self.expect(record)
        self.deleted.append(record)

    def push(self, entry: Entry, *, delay: timedelta = timedelta()) -> None:
        """Append to the entry's lane. The delay holds only if that lane is idle."""
        if isinstance(entry, Post):
            entry = entry.evolve(tag=secrets.token_hex(8), queued=time.time())
        self.pushed.append((entry, delay))

    def audit(
        self,
        event: str,
        at: datetime,
        by: str | None = None,
        *,
        thread: str | None = None,
        tool: str | None = None,
        about: Request | None = None,
        **details: JsonValue,
    ) -> "Change":
        """Add an event that is no step of a request, though it may be `about` one."""
        made = AuditEvent(at=at, event=event, by=by, thread=thread, tool=tool, details=details)
        if about:
            made = made.evolve(request=about.id, thread=about.thread, tool=about.ask.tool)
        self.events.append(made)
        return self

    def finish(self, lease: Lease, *, count: int = 1) -> "Change":
        """Take the leased entries off their lane and give up the lease."""
        self.lease, self.popped = lease, count
        return self

    def park(self, lease: Lease, cause: str) -> "Change":
        """Finish, and keep the entry where an operator can see and retry it."""
        self.parked = cause
        return self.finish(lease)
