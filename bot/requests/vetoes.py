"""Keeping a yes from overtaking a no.

A denial, cancellation, revocation or pause that needs a look-up is stored, acknowledged, and judged
later. The commit that stores it also marks what it is about. Until it is judged, nothing that is
marked can be approved, handed on or started, on any replica and whatever its cache holds.

A no, or a start, may also be among writes that Redis has lost. So the same holds for a request that
was open then, until `recovery` has checked it.
"""

from store.change import Change
from store.errors import NodgateError
from store.records.losses import Loss
from store.records.requests import Request, Status
from store.records.vetoes import EVERYTHING, PendingVeto
from store.snapshot import LOSS, Key, Snapshot

NOES = ("deny", "deny_all", "override_deny", "cancel", "cancel_all", "revoke", "pause")


class UnjudgedError(NodgateError):
    """An earlier no must be judged first."""


class UncheckedError(UnjudgedError):
    """These requests must be checked against their cards first."""

    def __init__(self, ids: list[str]) -> None:
        super().__init__(
            "Redis may have lost writes, so the bot must first read the request's card in Slack. "
            "Try again shortly."
        )
        self.ids = ids


def is_unchecked(request: Request | None, loss: Loss) -> bool:
    is_open = request and request.status in (Status.PENDING, Status.APPROVED)
    return bool(request and is_open and loss.doubts(request.opened_at, request.checked_for))


def keys(*ids: str) -> list[Key]:
    """What to load beside these requests or grants, for `check`."""
    return [LOSS, *((Request, id) for id in ids), *((PendingVeto, id) for id in (*ids, EVERYTHING))]


def marks(found: Snapshot, id: str) -> list[PendingVeto]:
    """The marks that bear on a request, as they were loaded. One that is missing has no tags."""
    own, everyones = (
        found.get(PendingVeto, each) or PendingVeto(id=each) for each in (id, EVERYTHING)
    )
    if is_unchecked(found.get(Request, id), found.loss):
        own = own.evolve(tags=(*own.tags, Loss.table))
    return [own, everyones]


def check(found: Snapshot, change: Change, *ids: str) -> None:
    """Raise UnjudgedError if a no waits, and make the change fail if one comes before it."""
    if unchecked := [id for id in ids if is_unchecked(found.get(Request, id), found.loss)]:
        raise UncheckedError(unchecked)
    change.expect(found.loss)
    change.run = found.run
    for id in (*ids, EVERYTHING):
        if found.get(PendingVeto, id):
            raise UnjudgedError(
                "Someone's denial, cancellation or pause came first, and waits for Slack to say "
                "whether it counts. Try again shortly."
            )
        change.expect(PendingVeto(id=id))
