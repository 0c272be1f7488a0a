"""Reading the totals of limits, counting against them, and giving room back.

A total is saved in the commit that approves, so of two approvals that saw the same room, one starts
again. Only uses that have left the window are ever read, and each once.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal

from bot.policy.limits import Totals
from bot.policy.model import Policy
from bot.rules.step import Step
from store.change import Change
from store.database import Store
from store.errors import ConflictError
from store.records.base import micros
from store.records.calls import Call
from store.records.losses import Loss
from store.records.requests import Status
from store.records.totals import Charge, GiveBack, Total, Use, totals_of, uses_of
from store.snapshot import LOSS, Snapshot

PAGE = 200
"""Of uses that one commit takes out. Any more count until the timer, due at once, takes them."""
IDLE_FOR = timedelta(days=1)
"""An empty total is kept so long, since its version starts again once it is retired."""


async def read(store: Store, policy: Policy, call: Call, change: Change | None = None) -> Totals:
    """The totals that bear on a call, with what the change has counted so far."""
    known: dict[str, Decimal | None] = {}
    while policy.has_limits(call.tool):
        terms = policy.decide(call, known)
        if not (new := [one for one in (*terms.over, *terms.charges) if one.total not in known]):
            break
        found, totals = await _load(store, new, change or Change())
        known |= {one.total: _used(totals[one.total][0], one, found) for one in new}
    return known


async def have_room(store: Store, change: Change, charges: Iterable[Charge]) -> bool:
    return _fit(charges := tuple(charges), *await _load(store, charges, change))


async def count(store: Store, change: Change, step: Step) -> Step:
    """Count a request that this change approves. Raises ConflictError if its room has just gone."""
    request = step.request
    if request.status is not Status.APPROVED or not request.terms.charges:
        return step
    return step.set_run(counted=await add(store, change, request.id, request.terms.charges))


async def add(store: Store, change: Change, request: str, charges: Iterable[Charge]) -> list[str]:
    """Put the charges on their totals, and return the IDs of the uses."""
    found, totals = await _load(store, charges := tuple(charges), change)
    if not _fit(charges, found, totals):
        raise ConflictError("A total has moved; try again.")
    change.expect(found.loss)
    change.run, uses = found.run, []
    for charge in {one.total: one for one in charges if one.amount}.values():
        (total, gone), until = totals[charge.total], found.now + charge.per
        use = Use(
            id=f"{total.id}:{total.counted}", request=request, amount=charge.amount, until=until
        )
        due = min(until, total.wake_at) if total.counted and total.wake_at else until
        total = total.evolve(used=total.used + use.amount, counted=total.counted + 1, wake_at=due)
        _save(change, total, gone)
        change.save(use)
        uses.append(use.id)
    return uses


async def give_back(store: Store, change: Change, entry: GiveBack) -> None:
    ids = [(Use, id) for id in entry.uses], [(Total, id.rpartition(":")[0]) for id in entry.uses]
    found = await store.load(*ids[0], *ids[1])
    for use in found.all(Use):
        if use.request == entry.request and (total := found.get(Total, use.total)):
            _save(change, total.evolve(used=total.used - use.amount), [use])


async def tick(store: Store, change: Change, id: str) -> None:
    """Take out the uses that have left the window, or retire a total that has long had none."""
    found = await store.load((Total, id))
    for total in found.all(Total):
        rolled, gone = await _rolled(store, total, found.now)
        if not rolled.wake_at:
            _save(change, rolled.evolve(counted=0, wake_at=found.now + IDLE_FOR), gone)
        elif rolled.counted or found.now < rolled.wake_at:
            _save(change, rolled, gone)
        else:
            change.delete(rolled)


async def fullness(store: Store, policy: Policy) -> list[Charge]:
    """Each limit of the policy, with how much is `used`: under `by`, of its fullest total.

    It writes nothing. `bot.text.charges.in_words` names a limit.
    """
    limits = []
    for rule in policy.rules:
        for limit in rule.limits:
            fullest = await store.page([totals_of(limit.id)], count=1)
            total = fullest[0][0] if fullest else limit.id
            limits.append(limit.blank(rule.asking.rule).evolve(total=total))
    found, totals = await _load(store, limits, Change())
    return [one.evolve(used=_used(totals[one.total][0], one, found)) for one in limits]


def in_doubt_since(loss: Loss) -> datetime | None:
    """When Redis last lost writes for certain, unless an admin has since accepted the totals."""
    return None if loss.checked_for == loss.proven_before else loss.proven_before


Rolled = tuple[Total, list[Use]]
"""A total as it is now, and the uses that it no longer holds, which are yet to be deleted."""


async def _load(
    store: Store, charges: Iterable[Charge], change: Change
) -> tuple[Snapshot, dict[str, Rolled]]:
    ids = {one.total for one in charges}
    found = await store.load(LOSS, *((Total, id) for id in ids))
    totals: dict[str, Rolled] = {
        one.id: (one, []) for one in change.saved if isinstance(one, Total) and one.id in ids
    }
    for id in ids - totals.keys():
        totals[id] = await _rolled(store, found.get(Total, id) or Total(id=id), found.now)
    return found, totals


async def _rolled(store: Store, total: Total, now: datetime) -> Rolled:
    if not (total.counted and total.wake_at and total.wake_at <= now):
        return total, []
    rows = await store.page([uses_of(total.id)], count=PAGE + 1)
    left = sum(until <= micros(now) for _, until in rows)
    found = await store.load((Total, total.id), *((Use, id) for id, _ in rows[: left + 1]))
    if (latest := found.get(Total, total.id) or Total(id=total.id)).version != total.version:
        return await _rolled(store, latest, now)
    uses, left = found.all(Use), min(left, PAGE)
    used = total.used - sum(use.amount for use in uses[:left])
    return total.evolve(used=used, wake_at=uses[left].until if uses[left:] else None), uses[:left]


def _save(change: Change, total: Total, gone: Iterable[Use]) -> None:
    change.save(total)
    for use in gone:
        change.delete(use)


def _used(total: Total, charge: Charge, found: Snapshot) -> Decimal | None:
    lost = in_doubt_since(found.loss)
    return None if lost and found.now < lost + charge.per else total.used


def _fit(charges: Iterable[Charge], found: Snapshot, totals: dict[str, Rolled]) -> bool:
    return all(one.evolve(used=_used(totals[one.total][0], one, found)).fits for one in charges)
