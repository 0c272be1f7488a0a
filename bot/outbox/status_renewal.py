"""Keeping a thread's status line up while the agent works, and no longer."""

from dataclasses import dataclass
from datetime import timedelta

from store.change import Change, Lease
from store.database import Store
from store.lanes import waiting_in
from store.records.status_lines import ShowStatus, StatusLine
from store.records.threads import thread_id

RENEW_AFTER = timedelta(seconds=90)
"""Slack takes a status line down after two minutes."""
LONGEST = timedelta(hours=6)
"""A line that nothing has cleared by then belongs to a turn that will never end."""


@dataclass(frozen=True)
class StatusPlan:
    wanted: ShowStatus
    before: StatusLine | None
    has_line: bool
    """Whether Slack may be showing a line."""
    reactions: frozenset[str]
    """The messages that may have 👀."""


async def plan(store: Store, head: ShowStatus, lease: Lease) -> StatusPlan:
    """Work out what the thread should show, from all that waits in its lane."""
    entries = [e for e in await waiting_in(store, lease) if isinstance(e, ShowStatus)]
    before = await store.get(StatusLine, thread_id(head.place))
    wanted = ShowStatus(place=head.place)
    if given := [entry for entry in entries if not entry.renewal]:
        wanted = given[-1]
    elif before and store.clock() - before.since < LONGEST:
        wanted = before.shown.evolve(renewal=True)
    unsure = lease.attempt > 1  # An earlier attempt may have shown more than it recorded.
    reactions = {entry.ts for entry in entries if unsure and entry.words and entry.ts}
    if before and before.as_reaction:
        reactions.add(before.shown.ts)
    has_line = unsure or bool(before and not before.as_reaction)
    return StatusPlan(wanted, before, has_line, frozenset(reactions))


async def record(store: Store, lease: Lease, done: StatusPlan, *, as_reaction: bool) -> None:
    """Store what the thread shows now, with the time to renew it."""
    change = Change(urgent=lease.urgent).finish(lease, count=lease.length)
    wanted, before, now = done.wanted, done.before, store.clock()
    if wanted.words:
        line = StatusLine(
            id=thread_id(wanted.place),
            version=before.version if before else 0,
            shown=wanted,
            since=before.since if before and wanted.renewal else now,
            as_reaction=as_reaction,
            wake_at=now + RENEW_AFTER,
        )
        change.save(line)
    elif before:
        change.delete(before)
    await store.commit(change)


async def renew(store: Store, change: Change, id: str) -> None:
    """Queue the renewal of a line whose timer is due."""
    if line := await store.get(StatusLine, id):
        change.push(ShowStatus(place=line.shown.place, renewal=True))
