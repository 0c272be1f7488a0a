"""Keeping a yes from overtaking a no.

A denial, cancellation, revocation or pause that needs a look-up is stored, acknowledged, and judged
later. The commit that stores it also puts a `PendingVeto` on what it is about. Until it is judged,
nothing that has one can be approved, handed on or started, on any replica.

A no, or a start, may also be among writes that Redis has lost. So the same holds for a request that
was open then, until `recovery` has checked it.

Each snapshot here is one that `Store.load_requests` has made.
"""

from collections.abc import Iterable
from enum import Enum, auto

from store.change import Change
from store.errors import NodgateError
from store.records.base import Record
from store.records.losses import Loss
from store.records.requests import Request
from store.records.vetoes import EVERYTHING, PendingVeto
from store.snapshot import Snapshot


class Hold(Enum):
    """Why an approved request may not start for now."""

    LOSS = auto()
    VETO = auto()
    PAUSE = auto()


WHY_HELD = {
    Hold.LOSS: "Redis may have lost writes, so the bot must first read the request's card in "
    "Slack. Try again shortly.",
    Hold.VETO: "Someone's denial, cancellation or pause came first, and waits for Slack to say "
    "whether it counts. Try again shortly.",
}


class HeldError(NodgateError):
    """The work cannot go on for now. That ends by itself, or by checking the `unchecked`."""

    def __init__(self, hold: Hold, unchecked: Iterable[str] = ()) -> None:
        super().__init__(WHY_HELD[hold])
        self.unchecked = tuple(unchecked)


def is_unchecked(request: Request | None, loss: Loss) -> bool:
    return bool(request and request.is_open and loss.doubts(request.opened_at, request.checked_for))


def hold_on(found: Snapshot, id: str, tool: str) -> Hold | None:
    if found.pause.on(tool, found.now):
        return Hold.PAUSE
    if is_unchecked(found.get(Request, id), found.loss):
        return Hold.LOSS
    return Hold.VETO if any(veto.tags for veto in _on(found, id)) else None


def behind_holds(found: Snapshot, id: str) -> list[Record]:
    """The records whose change may lift a hold, as they were loaded."""
    return [found.pause, *_on(found, id)]


def check(found: Snapshot, change: Change, *ids: str) -> None:
    """Raise HeldError if a no waits, and make the change fail if one comes before it."""
    if unchecked := [id for id in ids if is_unchecked(found.get(Request, id), found.loss)]:
        raise HeldError(Hold.LOSS, unchecked)
    change.expect(found.loss)
    change.run = found.run
    for veto in _on(found, *ids):
        if veto.tags:
            raise HeldError(Hold.VETO)
        change.expect(veto)


def lift(change: Change, veto: PendingVeto, tag: str) -> None:
    """Take off one no, in the change that judges or drops it."""
    if others := tuple(other for other in veto.tags if other != tag):
        change.save(veto.evolve(tags=others))
    else:
        change.delete(veto)


def _on(found: Snapshot, *ids: str) -> list[PendingVeto]:
    """One that is missing has no tags."""
    return [found.get(PendingVeto, id) or PendingVeto(id=id) for id in (*ids, EVERYTHING)]
