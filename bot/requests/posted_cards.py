"""Keeping track of the messages that show a request or a batch.

The record itself lists the card in its thread, and any DM that format 1 listed there. Other DMs
have records of their own, so that sending one never gets in the way of a press.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from bot.requests.steps import looks_the_same
from store.change import Change, Lease
from store.database import Store
from store.errors import LeaseLostError
from store.records.copies import DirectCopies, copies_of
from store.records.outbox import UpdateCards
from store.records.requests import Batch, PostedCard, Request
from store.retries import retry_while_down

PATIENCE = timedelta(minutes=10)
"""Seconds for which Redis may be away before a message that exists goes unrecorded."""
Owner = Request | Batch


@dataclass(frozen=True)
class Subject:
    """What a card or a summary shows."""

    owner: Owner
    requests: Sequence[Request]

    @property
    def state(self) -> str:
        """A hash that differs once a message that shows this has stopped being true."""
        states = [
            (r.id, r.status.value, r.routing.stage, r.ruling.revision, len(r.routing.votes))
            for r in self.requests
        ]
        return hashlib.sha256(repr(states).encode()).hexdigest()[:12]


async def load(store: Store, table: str, id: str) -> Subject | None:
    if table == Request.table:
        request = await store.get(Request, id)
        return Subject(request, [request]) if request else None
    batch = await store.get(Batch, id)
    requests = await store.get_many(Request, batch.requests if batch else ())
    return Subject(batch, requests) if batch and requests else None


async def copies_for(store: Store, owner: Owner, reader: str) -> list[PostedCard]:
    """Find the copies in one person's DM, oldest first."""
    theirs = await store.get(DirectCopies, _id(owner, reader))
    listed = [copy for copy in owner.copies if copy.reader == reader]
    return [*listed, *(theirs.copies if theirs else ())]


async def record_copy(
    store: Store, lease: Lease, drawn: Subject, copy: PostedCard, *, earlier: bool
) -> None:
    """Finish a post, and keep it true from now on. What an `earlier` attempt drew is unknown."""

    def is_true(now: Subject) -> bool:
        return not earlier and all(map(looks_the_same, drawn.requests, now.requests))

    async def attempt(change: Change, *, finishing: bool) -> None:
        if finishing:
            change.finish(lease)
        if now := await load(store, drawn.owner.table, drawn.owner.id):
            await _add(store, change, now, copy)
            _redraw_unless(is_true, change, now, copy)

    async def record() -> None:
        try:
            await store.transact(partial(attempt, finishing=True), urgent=lease.urgent)
        except LeaseLostError:
            # The lane's new holder may post it again. This one exists all the same.
            await store.transact(partial(attempt, finishing=False))

    await retry_while_down(record, PATIENCE)


async def track_found_card(store: Store, table: str, id: str, copy: PostedCard, shows: str) -> None:
    """Keep true a message of ours that its poster may never have heard of. It `shows` a state."""

    async def attempt(change: Change) -> None:
        if (now := await load(store, table, id)) and await _add(store, change, now, copy):
            _redraw_unless(lambda now: now.state == shows, change, now, copy)

    await store.transact(attempt, urgent=False)


async def retire(store: Store, change: Change, owner: Owner) -> None:
    async for record in store.scan(DirectCopies, copies_of(owner.table, owner.id)):
        change.delete(record)


async def _add(store: Store, change: Change, subject: Subject, copy: PostedCard) -> bool:
    """List a copy, and say whether it is new."""
    owner = subject.owner
    if any(map(copy.is_same, owner.copies)):
        return False
    if not copy.reader:
        change.save(owner.evolve(copies=(*owner.copies, copy)))
        return True
    id = _id(owner, copy.reader)
    found = await store.load((DirectCopies, id))
    theirs = found.get(DirectCopies, id) or DirectCopies(id=id, since=found.now)
    if any(map(copy.is_same, theirs.copies)):
        return False
    change.save(theirs.evolve(copies=(*theirs.copies, copy)))
    return True


def _redraw_unless(
    is_true: Callable[[Subject], bool], change: Change, subject: Subject, copy: PostedCard
) -> None:
    # Or a change could come in between, and be drawn on every copy but this one.
    change.expected += subject.requests
    if not is_true(subject):
        only, later = ((), (copy,)) if copy.reader else ((copy,), ())
        owner = subject.owner
        change.push(UpdateCards(table=owner.table, id=owner.id, only=only, later=later))


def _id(owner: Owner, reader: str) -> str:
    return f"{copies_of(owner.table, owner.id)}:{reader}"
