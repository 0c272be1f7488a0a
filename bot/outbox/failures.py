"""What becomes of a message that Slack will not take."""

from bot.worker import park
from store.change import Change, Lease
from store.database import Store
from store.records.api import ThreadAlias
from store.records.base import Place
from store.records.entries import Entry
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.outbox import PostCard, PostEphemeral, PostNote, PostReply
from store.records.requests import Request
from store.records.threads import Thread, thread_id


async def give_up(store: Store, entry: Entry, lease: Lease, *, code: str, cause: str) -> None:
    """Park an entry, and tell the person who waits for it."""
    failed, waiter = await _describe(store, entry, code)
    change = Change(events=[failed])
    if waiter:
        text = "Slack would not let me post {what} for you ({code}). See $command for what waits."
        what = "a card" if isinstance(entry, PostCard) else "a reply"
        change.push(PostNote(to=Place(channel=waiter), note=note(text, what=what, code=code)))
    await park(store, lease, cause, change)


async def drop(store: Store, entry: Entry, lease: Lease, *, code: str) -> None:
    """Audit an entry that has nowhere to go any more, such as a reply to a deleted message."""
    failed, _ = await _describe(store, entry, code)
    await store.commit(Change(urgent=lease.urgent, events=[failed]).finish(lease))


async def answer_by_dm(store: Store, entry: PostEphemeral, lease: Lease) -> None:
    """Send as a DM a private answer that cannot be shown where its reader acted."""
    change = Change(urgent=lease.urgent).finish(lease)
    change.push(PostNote(to=Place(channel=entry.user), note=entry.note))
    await store.commit(change)


async def _describe(store: Store, entry: Entry, code: str) -> tuple[AuditEvent, str | None]:
    failed = AuditEvent(at=store.clock(), event="post.failed", details={"cause": code})
    if isinstance(entry, PostCard) and (request := await store.get(Request, entry.request)):
        about = {"request": request.id, "thread": request.thread, "tool": request.ask.tool}
        return failed.evolve(**about), request.requester
    if isinstance(entry, PostReply):
        alias = await store.get(ThreadAlias, thread_id(entry.to))
        if thread := await store.get(Thread, alias.thread if alias else thread_id(entry.to)):
            return failed.evolve(thread=thread.id), thread.requester
    return failed, None
