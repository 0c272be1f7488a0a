"""Checking what was open against Slack, after Redis may have lost writes.

Each card's metadata says which status it shows, so it is a second witness of how far a request got.
And whatever we posted after the data's last sign of life shows that its thread went further.
"""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial

from bot.requests import absences, logins, vetoes
from bot.requests.revoke import end_in_doubt
from bot.requests.steps import add_step
from bot.rules.recovery import catch_up, progress
from bot.rules.roster import LookupFailedError
from bot.rules.step import Step
from bot.runner import TurnError
from bot.services import Services
from bot.thread_reader import Message, UnreadableError
from store.change import Change, Lease
from store.database import Store
from store.records.absences import ALL_ABSENCES
from store.records.base import Place
from store.records.copies import DirectCopies, copies_of
from store.records.grants import ALL_GRANTS, Grant
from store.records.logins import ALL_LOGINS
from store.records.losses import CheckAfterLoss, Loss, ReportLoss
from store.records.messages import IncomingMessage
from store.records.notes import note
from store.records.outbox import UpdateCards
from store.records.requests import STARTED, Request, Status
from store.records.threads import Thread
from store.snapshot import LOSS

PAGE = 50
_CLOCK_SKEW = timedelta(minutes=1)
_REPEAT = (
    "Redis may have lost writes, and the agent may have done this already. "
    "Check that, and ask again for what is still needed."
)


async def check(services: Services, *ids: str) -> None:
    """Check those of these requests that need it."""
    for id in ids:
        await services.store.transact(partial(_check, services, id))


async def _check(services: Services, id: str, change: Change) -> None:
    found = await services.store.load(LOSS, (Request, id))
    loss, request = found.loss, found.get(Request, id)
    if not (request and _is_in_doubt(request, loss)):
        return
    shown = await _status_on_cards(services, request, loss)
    step = Step.of(request, found.now).set(checked_for=loss.before)
    is_proven = loss.is_proven_for(request.opened_at, request.checked_for)
    if shown and progress(shown) > progress(request.status):
        step = catch_up(step, shown)
        if loss.before and loss.proven_before != loss.before:
            # An instant later, so that what has passed as a possible loss is checked again.
            later = loss.evolve(before=loss.before + timedelta.resolution)
            change.save(proven(change, later, found.now))
            await queue_checks(services.store, change)
    elif await _may_have_run(services, request, loss, has_card=bool(shown), is_proven=is_proven):
        step = catch_up(step, Status.RUNNING)
    elif is_proven and shown:
        change.push(UpdateCards(table=Request.table, id=id))  # It may show a lost vote or edit.
    change.expect(loss)
    if step.events:
        add_step(change, step)
    else:
        change.save(step.request)


def _is_in_doubt(request: Request, loss: Loss) -> bool:
    """Also one that was refused since the loss, as that may have come after its tool had run."""
    is_fresh_no = request.status not in STARTED and _is_decided_since(request, loss)
    return vetoes.is_unchecked(request, loss) or (
        is_fresh_no and loss.doubts(request.opened_at, request.checked_for)
    )


def _is_decided_since(request: Request, loss: Loss) -> bool:
    return request.decision is not None and not loss.doubts(request.decision.at)


async def _may_have_run(
    services: Services, request: Request, loss: Loss, *, has_card: bool, is_proven: bool
) -> bool:
    """For a request whose card, if any can be read, shows nothing new.

    A card can lag, so one that waits only for its start may have started, whatever its card shows.
    """
    if request.status is Status.PENDING:
        return is_proven and not has_card
    if request.status is not Status.APPROVED:
        return False
    # No tool of a turn starts while another of its requests waits for people.
    thread = await services.store.get(Thread, request.thread) if request.thread else None
    batch = await services.store.get_many(Request, thread.batch if thread else ())
    await check(services, *(one.id for one in batch if one.status is not Status.APPROVED))
    return not any(
        one.status is Status.PENDING or (one.status not in STARTED and _is_decided_since(one, loss))
        for one in await services.store.get_many(Request, (one.id for one in batch))
    )


async def _status_on_cards(services: Services, request: Request, loss: Loss) -> Status | None:
    """The furthest that its card or its first DM shows. None if neither can be read."""

    def is_witness(ts: str) -> bool:
        """One that was posted since then only repeats what Redis says."""
        return loss.doubts(datetime.fromtimestamp(float(ts), UTC))

    store, own = services.store, [copy for copy in request.copies if is_witness(copy.ts)]
    first = await store.page([copies_of(Request.table, request.id)], count=1)
    records = await store.get_many(DirectCopies, (id for id, _ in first))
    copies = [*own[:2], *(record.copies[0] for record in records)]
    messages: list[Message] = []
    for copy in copies:
        messages += await _read(services, Place(channel=copy.channel, thread_ts=copy.ts)) or ()
    if request.has_card and not own:  # It may have been posted all the same.
        messages += await _read(services, request.home, request.opened_at - _CLOCK_SKEW) or ()
    cards = (one for one in messages if one.label.get("table") == Request.table)
    labels = [one.label for one in cards if is_witness(one.ts)]
    shown = [one["status"] for one in labels if one.get("id") == request.id]
    return max(map(Status, shown), key=progress, default=None)


async def _read(
    services: Services, place: Place, after: datetime | None = None
) -> list[Message] | None:
    """None if Slack refuses. While it is away or busy, this waits."""
    oldest = f"{after.timestamp():.6f}" if after else ""
    while True:
        try:
            return await services.threads.read(place, after=oldest, before="")
        except UnreadableError:
            return None
        except LookupFailedError:
            await asyncio.sleep(services.limits.postponement.total_seconds())


async def _may_have_gone_on(services: Services, place: Place, loss: Loss) -> bool:
    """Whether we posted in a thread at a time of which Redis knows nothing, or cannot tell."""
    if not (loss.after and loss.before):
        return False
    # A post that was under way when Redis stopped proves nothing.
    start, end = loss.after + services.limits.postponement, loss.before
    if (messages := await _read(services, place, start) if place.thread_ts else None) is None:
        return True
    return any(one.ours and start.timestamp() < float(one.ts) < end.timestamp() for one in messages)


async def refuse_repeat(
    services: Services,
    place: Place,
    loss: Loss,
    said: IncomingMessage | None,
    settled: Sequence[Request],
) -> None:
    """Raise TurnError for a turn that may have run before, with tools that asked nobody.

    It follows either from a message, or from the requests that it had waited for.
    """
    decided = max((one.decision.at for one in settled if one.decision), default=None)
    began = said.received_at if said else decided
    if not (began and loss.doubts(began)):
        return
    if loss.is_proven_for(began) or await _may_have_gone_on(services, place, loss):
        raise TurnError(_REPEAT)


def is_sure_of(grant: Grant, loss: Loss) -> bool:
    """Whether no revocation of it can have been lost."""
    return not loss.doubts(_given_at(grant), grant.checked_for)


def _given_at(grant: Grant) -> datetime:
    return grant.given_at or datetime.min.replace(tzinfo=UTC)


async def _check_grant(services: Services, id: str, change: Change) -> None:
    """End a grant that may have been revoked, which is announced where it was given."""
    found = await services.store.load(LOSS, (Grant, id), (Request, id))
    loss, grant, given_on = found.loss, found.get(Grant, id), found.get(Request, id)
    if not grant or is_sure_of(grant, loss):
        return
    change.expect(loss)
    is_proven = loss.is_proven_for(_given_at(grant), grant.checked_for)
    if given_on and not (is_proven or await _may_have_gone_on(services, given_on.place, loss)):
        change.save(grant.evolve(checked_for=loss.before))
    else:
        why = "Redis may have lost a revocation of grant {id}"
        end_in_doubt(change, grant, given_on, found.now, why)


async def sweep(services: Services, entry: CheckAfterLoss, lease: Lease) -> None:
    """Check a page. Whatever someone presses meanwhile is checked at once."""
    rows = await services.store.page([entry.index], start=entry.start, count=PAGE + 1)
    checks = {
        ALL_GRANTS: _check_grant,
        ALL_LOGINS: logins.end_if_in_doubt,
        ALL_ABSENCES: absences.end_if_in_doubt,
    }
    check_one = checks.get(entry.index, _check)
    with services.threads.in_background() if entry.index == "pending" else nullcontext():
        for id, _ in rows:
            await services.store.transact(partial(check_one, services, id))
    change = Change(urgent=lease.urgent).finish(lease)
    if len(rows) > PAGE:
        change.requeued.append(entry.evolve(start=max(rows[-1][1], rows[0][1] + 1)))
    await services.store.commit(change)


async def queue_checks(store: Store, change: Change) -> None:
    for index in ("grants", "logins", "absences", "approved", "pending"):
        if await store.count(index):
            change.push(CheckAfterLoss(index=index))


def proven(change: Change, loss: Loss, now: datetime) -> Loss:
    """The record to save for a loss that has become certain. Its report goes into the change."""
    after = loss.after.isoformat() if loss.after else None
    change.audit("store.lost_writes", now, after=after)
    change.push(ReportLoss())
    return closed(loss).evolve(proven_before=loss.before)


def closed(loss: Loss) -> Loss:
    """Stop trusting what no card shows."""
    return loss.evolve(totals_before=loss.before, keys_before=loss.before)


async def tell_admins(services: Services, entry: ReportLoss, lease: Lease) -> None:
    what = (
        "Redis has lost writes, or a backup was restored."
        if entry.is_certain
        else "I cannot show that my data is the latest: I did not stop in order, or a backup was "
        "restored. So Redis may have lost writes."
    )
    told = note(
        f"{what} I check each open request against its card, and send you those that may have "
        "run. Logins and absences have ended. If gated tools were paused, check that they still "
        "are. Each limit counts as full for its window, and for a day a person is asked about API "
        "calls whose keys may have been used. To end those two: $command resume limits"
    )
    change = Change().finish(lease)
    await services.tell_admins(change, told)
    await services.store.commit(change)
