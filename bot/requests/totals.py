"""Reading the totals of limits, counting against them, and giving room back.

A total is saved in the commit that approves, so of two approvals that saw the same room, one starts
again. Only uses that have left the window are ever read, and each once.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from bot.policy.limits import Totals
from bot.policy.model import Policy
from bot.requests import big_calls
from bot.rules.step import Step
from store.change import Change
from store.database import Store
from store.errors import ConflictError
from store.records.base import micros
from store.records.calls import Call
from store.records.causes import UNSURE
from store.records.requests import STARTED, Request, Status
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
        terms = await big_calls.work_on(call.ask, partial(policy.decide, call, known))
        if not (new := [one for one in (*terms.over, *terms.charges) if one.total not in known]):
            break
        found, totals = await _load(store, (one.total for one in new), change or Change())
        known |= {one.total: _used(totals[one.total][0], one, found) for one in new}
    return known


async def have_room(store: Store, change: Change, charges: Sequence[Charge]) -> bool:
    return _fit(charges, *await _load(store, (one.total for one in charges), change))


async def count(store: Store, change: Change, step: Step) -> Step:
    """Count a request that this change approves. Raises ConflictError if its room has just gone.

    An override needs no room, but takes it from those that come after.
    """
    request = step.request
    if request.status is not Status.APPROVED or not request.terms.charges:
        return step
    uses = await add(store, change, request.id, request.terms.charges, force=is_override(request))
    return step.set_run(counted=uses)


def is_override(request: Request) -> bool:
    return bool(request.decision and request.decision.how == "override")


async def add(
    store: Store, change: Change, request: str, charges: Sequence[Charge], *, force: bool = False
) -> list[str]:
    """Put the charges on their totals, and return the IDs of the uses."""
    found, totals = await _load(store, (one.total for one in charges), change)
    if not (force or _fit(charges, found, totals)):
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


def release(change: Change, request: Request) -> Request:
    """Queue the giving back of what a request has counted, if its tool certainly did not run.

    A caller may act on an approval without a claim, so its withdrawal or lapse proves nothing.
    """
    is_withdrawn = request.has_agent and request.status not in (Status.APPROVED, *STARTED)
    if not request.run.counted or request.run.cause in UNSURE:
        return request
    if not (is_withdrawn or request.status is Status.NOT_RUN):
        return request
    change.push(GiveBack(request=request.id, uses=request.run.counted))
    return request.evolve(run=request.run.evolve(counted=()))


async def give_back(store: Store, change: Change, entry: GiveBack) -> None:
    """Doing it twice is harmless."""
    for use in await store.get_many(Use, entry.uses):
        found, totals = await _load(store, [use.total], change)
        total, gone = totals[use.total]
        if use.request == entry.request and use not in (*gone, *change.deleted):
            total = total.evolve(used=total.used - use.amount, wake_at=total.wake_at or found.now)
            _save(change, total, [*gone, use])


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
    found, totals = await _load(store, (one.total for one in limits), Change())
    return [one.evolve(used=_used(totals[one.total][0], one, found)) for one in limits]


Rolled = tuple[Total, list[Use]]
"""A total as it is now, and the uses that it no longer holds, which are yet to be deleted."""


async def _load(
    store: Store, wanted: Iterable[str], change: Change
) -> tuple[Snapshot, dict[str, Rolled]]:
    ids = set(wanted)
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
    lost = found.loss.totals_before
    return None if lost and found.now < lost + charge.per else total.used


def _fit(charges: Iterable[Charge], found: Snapshot, totals: dict[str, Rolled]) -> bool:
    return all(one.evolve(used=_used(totals[one.total][0], one, found)).fits for one in charges)
