"""Dropping parked entries: on an operator's word, or after the retention period.

A parked no holds back every yes, and nobody will now find out whether it counts. So it is taken to:
what it was about is cancelled, revoked or paused, in the open, and people can go on from there.
"""

from functools import partial

from bot.requests import pause, vetoes
from bot.requests.revoke import end_in_doubt
from bot.requests.steps import add_cancellations
from bot.rules import grants
from store import lanes
from store.change import Change
from store.database import Store
from store.lanes import Parked
from store.records.entries import DeleteThread, ResumeThread, TimerDue
from store.records.grants import Grant
from store.records.pause import Paused
from store.records.requests import Request
from store.records.vetoes import EVERYTHING, PendingVeto
from store.snapshot import PAUSE, Snapshot

_NEEDED = (TimerDue.kind, ResumeThread.kind, DeleteThread.kind)
"""These hold only IDs, and without them their record would never end. They are queued again."""
_DROPPED = "Someone's denial or cancellation could not be judged. Ask again if it is needed."


async def drop_old(store: Store) -> None:
    for one in await lanes.parked_longer_than(store, store.retention):
        await drop(store, one)


async def drop(store: Store, entry: Parked) -> None:
    if entry.kind in _NEEDED:
        await lanes.queue_again(store, entry)
    else:
        await store.transact(partial(_drop, store, entry), urgent=False)


async def _drop(store: Store, entry: Parked, change: Change) -> None:
    fields = entry.fields
    ids, tag = fields.get("holds", ()), fields.get("tag", "")
    keys = ((kind, id) for id in ids for kind in (PendingVeto, Request, Grant))
    found = await store.load(PAUSE, *keys)
    change.audit("entry.dropped", found.now, kind=entry.kind, cause=entry.cause)
    change.unparked.append(entry.row)
    for mark in (mark for mark in found.all(PendingVeto) if tag in mark.tags):
        vetoes.lift(change, mark, tag)
        if mark.id == EVERYTHING:
            _pause(change, found, fields["by"])
        elif fields.get("verb") == "revoke":
            _revoke(change, found, fields["subject"], mark.id)
        else:
            _cancel(change, found, mark.id)


def _cancel(change: Change, found: Snapshot, id: str) -> None:
    if request := found.get(Request, id):
        add_cancellations(change, [request], found.now, reason=_DROPPED, operator="nodgate")


def _revoke(change: Change, found: Snapshot, grant_id: str, id: str) -> None:
    """A revocation marks its grant, and each request that the grant may have approved."""
    request, grant = found.get(Request, id), found.get(Grant, grant_id)
    if grant and request and grants.was_used_for(grant, request):
        _cancel(change, found, id)
    if grant and id == grant_id:
        why = "A revocation of grant {id} could not be judged"
        end_in_doubt(change, grant, request, found.now, why)


def _pause(change: Change, found: Snapshot, by: str) -> None:
    """What it was to hold has not been read, so it holds everything."""
    wanted = Paused(by=by)
    if not any(one.includes(wanted) for one in found.pause.pauses):
        pause.begin(change, found.pause.evolve(at=found.now), wanted, found.now)
