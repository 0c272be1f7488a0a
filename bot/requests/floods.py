"""The limit on one person's or token's requests, and what the admins can do about a flood."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from bot.requests.judging import Judging, Verdict
from bot.requests.steps import derived_id, update_request
from bot.rules import admin
from bot.rules.roster import LookupFailedError, is_user_id
from bot.rules.step import Refusal, Step, too_late
from bot.rules.titles import caller_name
from bot.services import Services
from store.change import Bound, Change
from store.database import Store
from store.records.actions import FloodAction
from store.records.base import micros
from store.records.floods import Flood
from store.records.notes import note
from store.records.outbox import Offer
from store.records.request_indexes import counted_for, unposted
from store.records.requests import DENIED_COUNTS_FOR, Status

FLOOD = 100
"""The admins are told at so many requests, or at the limit if that is lower."""
OVER_AFTER = timedelta(hours=1)
MOST_UNPOSTED = 4
"""As many as a channel takes at once."""
_BACKLOG_AGE = timedelta(hours=1)
"""An older card has probably been parked."""
_REASON = "It was part of a flood of requests."
_TOLD = (
    "{who} is flooding me: {count} requests wait, or were just denied unasked. Beyond "
    "{most}, further ones are refused. $command all lists those that wait."
)


async def room_for(services: Services, change: Change, asker: str, wanted: int) -> int:
    """Say how many of so many more requests fit. The commit fails if others take that room."""
    if not (asker and wanted):
        return wanted
    store, most, index = services.store, services.limits.open_requests, counted_for(asker)
    since = micros(store.clock())
    count = await store.count(index, since=since)
    if fit := max(0, min(wanted, most - count)):
        change.bounds.append(Bound(index, since, most - fit))
    if count >= FLOOD or fit < wanted:
        with suppress(LookupFailedError):  # Its next request tries again.
            await store.transact(partial(_tell_once, services, asker, count + fit))
    return fit


async def has_backlog(store: Store, caller: str) -> bool:
    """Whether a token's cards queue up. They then take only the room that others leave."""
    since = micros(store.clock() - _BACKLOG_AGE)
    return await store.count(unposted(caller), since=since) > MOST_UNPOSTED


async def _tell_once(services: Services, asker: str, count: int, change: Change) -> None:
    id = derived_id(f"flood:{asker}")
    found = await services.store.load((Flood, id))
    known, now = found.get(Flood, id), found.now
    if known and now < known.seen_at + OVER_AFTER / 60:
        return
    flood = known or Flood(id=id, asker=asker, seen_at=now)
    change.save(flood.evolve(seen_at=now), idle_since=now)
    if known and now < known.seen_at + OVER_AFTER:
        return
    who = [asker] if is_user_id(asker) else caller_name(asker)
    told = note(_TOLD, who=who, count=count, most=services.limits.open_requests)
    offer = Offer(label="Cancel all that wait", action="cancel_flood", subject=id)
    await services.tell_admins(change, told, offer=offer)
    change.audit("flood.began", now, asker=asker)


async def waiting_in(services: Services, flood: str) -> tuple[str, ...]:
    """The IDs of a flood's pending requests."""
    store = services.store
    if not (known := await store.get(Flood, flood)):
        return ()
    start, most = micros(store.clock() + DENIED_COUNTS_FOR), services.limits.open_requests
    return tuple(
        id for id, _ in await store.page([counted_for(known.asker)], start=start, count=most)
    )


async def cancel_all(judging: Judging, action: FloodAction) -> Verdict:
    """One commit for each, since one for all would conflict with every card that is posted."""

    def cancel(step: Step) -> Step | Refusal:
        if step.request.status is not Status.PENDING:  # An approved one may be acted on.
            return too_late(step.request)
        return admin.apply_cancel(step, action.by, reason=_REASON)

    store, count = judging.services.store, 0
    for id in await waiting_in(judging.services, action.subject):
        count += isinstance(await update_request(store, id, cancel, urgent=False), Step)
    return note("Requests cancelled: {count}. Whoever asked for them can still ask.", count=count)
