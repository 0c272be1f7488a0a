"""Keeping track of the messages that show a request or a batch.

A record lists some copies itself, such as the card in its thread. A new DM gets a record of its
own, so that sending one never gets in the way of a press.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from bot.requests.steps import add_step, load_steps, looks_the_same
from bot.rules import escalation
from bot.services import Services
from store.change import Change
from store.database import Store
from store.records.batches import HELD_SUFFIX, Batch
from store.records.copies import DirectCopies, copies_of
from store.records.outbox import HideCards, UpdateCards
from store.records.pause import Paused
from store.records.requests import LIVE, PostedCard, Request, Status
from store.snapshot import PAUSE

_SWEPT = ("timers", *(f"index:{status}" for status in LIVE))
"""Each request that is kept is in one of these sorted sets."""
Owner = Request | Batch


@dataclass(frozen=True)
class Subject:
    """What a card or a summary shows."""

    owner: Owner
    requests: Sequence[Request]
    pause: Paused | None = None
    """What keeps an approved request from starting."""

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
        if not (request := await store.get(Request, id)):
            return None
        found = await store.load(PAUSE) if request.status is Status.APPROVED else None
        pause = found.pause.on(request.ask.tool, found.now) if found else None
        return Subject(request, [request], pause)
    batch = await store.get(Batch, id)
    requests = await store.get_many(Request, batch.requests if batch else ())
    return Subject(batch, requests) if batch and requests else None


async def copies_for(store: Store, owner: Owner, reader: str) -> list[PostedCard]:
    """Find the copies in one person's DM, oldest first."""
    theirs = await store.get(DirectCopies, _id(owner, reader))
    listed = [copy for copy in owner.copies if copy.reader == reader]
    return [*listed, *(theirs.copies if theirs else ())]


async def record_copy(
    store: Store, drawn: Subject, copy: PostedCard, change: Change, *, earlier: bool
) -> None:
    """Keep a new post true from now on. What an `earlier` attempt drew is unknown."""

    if now := await load(store, drawn.owner.table, drawn.owner.id):
        await _add(store, change, now, copy)
        is_same = all(map(looks_the_same, drawn.requests, now.requests))
        _keep_true(change, now, copy, is_stale=earlier or not is_same or drawn.pause != now.pause)


async def track_found_card(store: Store, table: str, id: str, copy: PostedCard, shows: str) -> None:
    """Keep true a message of ours that its poster may never have heard of. It `shows` a state."""

    async def attempt(change: Change) -> None:
        if (now := await load(store, table, id)) and await _add(store, change, now, copy):
            _keep_true(change, now, copy, is_stale=now.state != shows)

    await store.transact(attempt, urgent=False)


async def record_undelivered(
    services: Services, ids: Sequence[str], reader: str, cause: str, change: Change
) -> None:
    """Take these requests further, because their card cannot reach someone who was asked."""
    rosters = services.rosters()
    for before in await load_steps(services.store, ids):
        step = await rosters.apply(partial(escalation.lose_reader, before, reader, cause))
        if step is not before:
            add_step(change, step)


async def hide_in_channel(store: Store, sweep: HideCards, change: Change) -> None:
    """Queue a redraw for each card of a channel among some requests, and the rest of the sweep.

    A channel is seldom shared, so this reads every request, and no approval pays for an index.
    """
    cursor, rows = await store.call("ZSCAN", _SWEPT[sweep.source], sweep.cursor, "COUNT", 100)
    ids = [name.removeprefix("request:") for name, _ in rows]
    ids = [id for id in ids if ":" not in id]  # Or it is another record's timer.
    batches = ((Batch, id + suffix) for id in ids for suffix in ("", HELD_SUFFIX))
    found = await store.load(*((Request, id) for id in ids), *batches)
    owners: list[Owner] = [*found.all(Request), *found.all(Batch)]
    for owner in owners:
        copies = tuple(
            copy.evolve(channel=sweep.channel) if copy.channel == sweep.former else copy
            for copy in owner.copies
        )
        if copies != owner.copies:
            change.save(owner.evolve(copies=copies))
        if there := [copy for copy in copies if copy.channel == sweep.channel]:
            change.push(UpdateCards(table=owner.table, id=owner.id, only=there))
    rest = sweep.evolve(source=sweep.source + (not cursor), cursor=cursor)
    if rest.source < len(_SWEPT):
        change.requeued.append(rest)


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


def _keep_true(change: Change, subject: Subject, copy: PostedCard, *, is_stale: bool) -> None:
    # Or a change could come in between, and be drawn on every copy but this one.
    change.expected += subject.requests
    if is_stale:
        only, later = ((), (copy,)) if copy.reader else ((copy,), ())
        owner = subject.owner
        change.push(UpdateCards(table=owner.table, id=owner.id, only=only, later=later))


def _id(owner: Owner, reader: str) -> str:
    return f"{copies_of(owner.table, owner.id)}:{reader}"
