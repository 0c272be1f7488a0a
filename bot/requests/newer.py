"""Finding the requests that one overtakes, or is overtaken by, for the commit that does so."""

from datetime import timedelta

from bot.rules import newer
from bot.rules.step import Step
from store.change import Change
from store.database import Store
from store.records.request_indexes import superseded_by, waiting_in
from store.records.requests import Request, Status
from store.records.series import Series

_TURN_KEPT = timedelta(hours=1)


async def if_late(store: Store, change: Change, draft: Step) -> Step:
    """Withdraw or warn a drafted request whose `sequence` shows that a newer one came first."""
    request = draft.request
    if request.origin.sequence is None or request.terms.action == "deny":
        return draft
    for other in await _with_its_value(store, change, draft):
        is_replaced = newer.supersedes(other.terms, request.terms, request.ask.tool)
        if is_replaced and newer.comes_before(request, other):
            change.expect(other)
            return newer.withdraw(draft, other)
    series = await store.get(Series, request.series) or Series(id=request.series)
    change.save(series, idle_since=draft.now)
    is_late = request.origin.sequence < series.sequence
    approved = await store.get(Request, series.approved) if is_late else None
    if not approved:
        return draft
    is_unseen = request.terms.action == "allow"  # Nobody would read a warning.
    if is_unseen and newer.supersedes(approved.terms, request.terms, request.ask.tool):
        return newer.withdraw(draft, approved)
    return newer.warn(draft, approved)


async def overtaken(store: Store, change: Change, step: Step) -> list[Step]:
    """What a step does to older requests. Those that the change has dealt with are left alone."""
    before, request, steps = step.before, step.request, []
    is_new = not before.version
    if request.series and (before.status, request.status) == (Status.PENDING, Status.APPROVED):
        steps += await _warned(store, change, step)
    if request.is_open and (is_new or request.terms.supersedes != before.terms.supersedes):
        steps += [  # Last, so that one which is withdrawn is not warned.
            newer.withdraw(Step.of(other, step.now), request)
            for other in await _with_its_value(store, change, step)
            if newer.supersedes(request.terms, other.terms, other.ask.tool)
            if is_new or other.opened_at < request.opened_at
            if not newer.comes_before(request, other)
        ]
    taken = {request.id, *(one.id for one in change.saved if isinstance(one, Request))}
    return [*{one.request.id: one for one in steps if one.request.id not in taken}.values()]


async def _with_its_value(store: Store, change: Change, step: Step) -> list[Request]:
    if not (supersedes := step.request.terms.supersedes):
        return []
    turn = await store.get(Series, supersedes.value) or Series(id=supersedes.value)
    change.save(turn.evolve(wake_at=step.now + _TURN_KEPT))
    others = store.scan(Request, superseded_by(supersedes.value))
    return [other async for other in others if other.is_open]


async def _warned(store: Store, change: Change, step: Step) -> list[Step]:
    approved = step.request
    if (sequence := approved.origin.sequence) is not None:
        series = await store.get(Series, approved.series) or Series(id=approved.series)
        if sequence > series.sequence:
            series = series.evolve(approved=approved.id, sequence=sequence)
            change.save(series, idle_since=step.now)
    steps = []
    async for other in store.scan(Request, waiting_in(approved.series)):
        is_older = newer.comes_before(other, approved)
        if is_older is None:
            is_older = other.opened_at < approved.opened_at
        # Only a caller that numbers its runs is sure to claim. Another may have acted on its yes.
        is_unstarted = other.is_open and other.origin.sequence is not None
        if is_older and (is_unstarted or other.status is Status.PENDING):
            steps.append(newer.warn(Step.of(other, step.now), approved))
    return steps
