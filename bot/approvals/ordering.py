"""Keeping a yes from overtaking a no.

A denial, cancellation, revocation or pause that needs a look-up is stored, acknowledged, and judged
later. The commit that stores it also marks what it is about. Until it is judged, nothing that is
marked can be approved, handed on or started, on any replica and whatever its cache holds.
"""

from store.change import Change
from store.errors import NodgateError
from store.records.unjudged import EVERYTHING, Unjudged
from store.snapshot import Key, Snapshot

NOES = ("deny", "deny_all", "override_deny", "cancel", "cancel_all", "revoke", "pause")


class UnjudgedError(NodgateError):
    """An earlier no must be judged first."""


def keys(*ids: str) -> list[Key]:
    """What to load beside these requests or grants, for `check`."""
    return [(Unjudged, id) for id in (*ids, EVERYTHING)]


def marks(found: Snapshot, id: str) -> list[Unjudged]:
    """The marks that bear on a request, as they were loaded. One that is missing has no tags."""
    return [found.get(Unjudged, each) or Unjudged(id=each) for each in (id, EVERYTHING)]


def check(found: Snapshot, change: Change, *ids: str) -> None:
    """Raise UnjudgedError if a no waits, and make the change fail if one comes before it."""
    for id in (*ids, EVERYTHING):
        if found.get(Unjudged, id):
            raise UnjudgedError(
                "Someone's denial, cancellation or pause came first, and waits for Slack to say "
                "whether it counts. Try again shortly."
            )
        change.expect(Unjudged(id=id))
