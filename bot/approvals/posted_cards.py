"""What delivery writes back: a message that now exists, or a person who cannot be reached."""

import hashlib
from collections.abc import Sequence
from functools import partial

from bot.approvals.commit import add_step, looks_the_same
from bot.rules import escalation
from bot.rules.step import Step
from bot.services import Services
from store.change import Change, Lease
from store.errors import LeaseLostError
from store.records.outbox import UpdateCards
from store.records.requests import Batch, PostedCard, Request
from store.retries import retry_on_conflict, retry_while_down

PATIENCE = 600


async def record_copy(
    services: Services,
    lease: Lease,
    owner: Request | Batch,
    copy: PostedCard,
    drawn: Sequence[Request],
) -> None:
    """Keep a posted message true from now on.

    `drawn` are the requests as it shows them; none if that is unknown, which repaints it.
    """

    async def attempt(change: Change) -> None:
        found = await services.store.load(
            (type(owner), owner.id), *((Request, r.id) for r in drawn)
        )
        if current := found.get(type(owner), owner.id):
            if not any(map(copy.is_same, current.copies)):
                change.save(current.evolve(copies=(*current.copies, copy)))
            now_drawn = found.all(Request)
            if not drawn or not all(map(looks_the_same, drawn, now_drawn)):
                change.push(UpdateCards(table=owner.table, id=owner.id))
        await services.store.commit(change)

    async def record() -> None:
        try:
            await retry_on_conflict(lambda: attempt(Change(urgent=lease.urgent).finish(lease)))
        except LeaseLostError:
            # The lane's new holder may post a twin. This one exists all the same.
            await retry_on_conflict(lambda: attempt(Change()))

    await retry_while_down(record, PATIENCE)


def state_hash(requests: Sequence[Request]) -> str:
    """Differs once a message that shows these requests has stopped being true."""
    states = [(r.id, r.status.value, r.stage, r.revision, len(r.votes)) for r in requests]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:12]


async def track_found_card(
    services: Services, table: str, id: str, copy: PostedCard, shows: str
) -> None:
    """Keep true a message of ours that its poster may never have heard of. `shows` is its gist."""

    async def attempt() -> None:
        found = await services.store.load((Batch if table == Batch.table else Request, id))
        owners: list[Request | Batch] = [*found.all(Request), *found.all(Batch)]
        for owner in owners:
            if any(map(copy.is_same, owner.copies)):
                return
            ids = owner.requests if isinstance(owner, Batch) else ()
            requests = found.all(Request) or await services.store.get_many(Request, ids)
            change = Change(urgent=False)
            change.save(owner.evolve(copies=(*owner.copies, copy)))
            if state_hash(requests) != shows:
                change.push(UpdateCards(table=owner.table, id=owner.id))
            await services.store.commit(change)

    await retry_on_conflict(attempt)


async def mark_unreachable(
    services: Services, lease: Lease, ids: Sequence[str], reader: str, cause: str
) -> None:
    """Take these requests further, because their card cannot reach someone who was asked."""
    rosters = services.rosters()

    async def attempt() -> None:
        found = await services.store.load(*((Request, id) for id in ids))
        change = Change().finish(lease)
        for request in found.all(Request):
            before = Step.of(request, found.now)
            step = await rosters.apply(partial(escalation.lose_reader, before, reader, cause))
            if step is not before:
                add_step(change, step, services.limits.retention)
        await services.store.commit(change)

    await retry_on_conflict(attempt)
