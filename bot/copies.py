"""What delivery writes back: a message that now exists, or a person who cannot be reached."""

import hashlib
from collections.abc import Sequence
from functools import partial

from bot.desk import Desk
from bot.recording import looks_the_same
from bot.rules import ladder
from bot.rules.step import Step
from store.change import Change, Lease
from store.database import patiently, retrying
from store.entries import Repaint
from store.errors import LeaseLostError
from store.requests import Batch, Copy, Request

PATIENCE = 600


async def record_copy(
    desk: Desk, lease: Lease, owner: Request | Batch, copy: Copy, drawn: Sequence[Request]
) -> None:
    """Keep a posted message true from now on.

    `drawn` are the requests as it shows them; none if that is unknown, which repaints it.
    """

    async def attempt(change: Change) -> None:
        found = await desk.store.load((type(owner), owner.id), *((Request, r.id) for r in drawn))
        if current := found.get(type(owner), owner.id):
            if not any(map(copy.is_same, current.copies)):
                change.save(current.but(copies=(*current.copies, copy)))
            now_drawn = found.all(Request)
            if not drawn or not all(map(looks_the_same, drawn, now_drawn)):
                change.push(Repaint(table=owner.table, id=owner.id))
        await desk.store.commit(change)

    async def record() -> None:
        try:
            await retrying(lambda: attempt(Change(urgent=lease.urgent).finish(lease)))
        except LeaseLostError:
            # The lane's new holder may post a twin. This one exists all the same.
            await retrying(lambda: attempt(Change()))

    await patiently(record, PATIENCE)


def gist(requests: Sequence[Request]) -> str:
    """Differs once a message that shows these requests has stopped being true."""
    states = [(r.id, r.status.value, r.stage, r.revision, len(r.votes)) for r in requests]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:12]


async def adopt(desk: Desk, table: str, id: str, copy: Copy, shows: str) -> None:
    """Keep true a message of ours that its poster may never have heard of. `shows` is its gist."""

    async def attempt() -> None:
        found = await desk.store.load((Batch if table == Batch.table else Request, id))
        owners: list[Request | Batch] = [*found.all(Request), *found.all(Batch)]
        for owner in owners:
            if any(map(copy.is_same, owner.copies)):
                return
            ids = owner.requests if isinstance(owner, Batch) else ()
            requests = found.all(Request) or await desk.store.get_many(Request, ids)
            change = Change(urgent=False)
            change.save(owner.but(copies=(*owner.copies, copy)))
            if gist(requests) != shows:
                change.push(Repaint(table=owner.table, id=owner.id))
            await desk.store.commit(change)

    await retrying(attempt)


async def lose_reader(
    desk: Desk, lease: Lease, ids: Sequence[str], reader: str, cause: str
) -> None:
    """Take these requests further, because their card cannot reach someone who was asked."""
    inquiry = desk.inquiry()

    async def attempt() -> None:
        found = await desk.store.load(*((Request, id) for id in ids))
        change = Change().finish(lease)
        for request in found.all(Request):
            before = Step.of(request, found.now)
            step = await inquiry.apply(partial(ladder.lose_reader, before, reader, cause))
            if step is not before:
                desk.record(change, step)
        await desk.store.commit(change)

    await retrying(attempt)
