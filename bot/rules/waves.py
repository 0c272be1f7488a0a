"""Who of a large group is pinged, and when. Everyone in it may answer from the start.

The approvers, and each rung once it is reached, are pinged in waves: a few at once, as many again
each minute for a few minutes, and as many again at each reminder.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.rules import working_hours
from bot.rules.roster import Roster, is_user_id
from store.records.requests import Request

GAP = timedelta(minutes=1)
WAVES = 5
MOST_BEFORE_REMINDERS = 25
StandIns = Callable[[set[str]], dict[str, str | None]]


@dataclass(frozen=True)
class Tier:
    """The approvers, or one rung."""

    principals: tuple[str, ...]
    since: datetime


@dataclass(frozen=True)
class Reach:
    """How far the waves have come."""

    stand_ins: dict[str, str | None]
    """Each person whose turn has come, and who answers for them."""
    tier_of: dict[str, int]
    """The tier through which each of those stand-ins is asked."""
    not_yet_pinged: int
    next_at: datetime | None


def reach(
    request: Request,
    tiers: Sequence[Tier],
    roster: Roster,
    *,
    out: set[str],
    stand_ins: StandIns,
    now: datetime,
) -> Reach:
    """Walk each tier until its waves are full. Only those on the way are looked up."""
    found: dict[str, str | None] = {}
    tier_of: dict[str, int] = {}
    everyone: set[str] = set()
    next_waves = []
    for number, tier in enumerate(tiers):
        line = [who for who in _line_up(request, tier, roster) if who not in out]
        everyone.update(line)
        allowed, next_at = _allowance(request, tier, now)
        waiting = [who for who in line if who not in found]
        missing = len(waiting) if allowed is None else max(allowed, request.votes_needed)
        while waiting and missing > 0:
            some, waiting = stand_ins(set(waiting[:missing])), waiting[missing:]
            voters = {who for who in some.values() if who} - out - set(request.routing.unreachable)
            missing -= len(voters - tier_of.keys())
            found, tier_of = found | some, dict.fromkeys(voters, number) | tier_of
        next_waves += [next_at] if waiting and next_at else []
    # Nobody loses a request because the group has changed around them.
    had_it = everyone.intersection(
        (*request.routing.asked, *request.routing.covered, *request.routing.added)
    )
    found |= stand_ins(had_it - found.keys())
    not_yet_pinged = len(everyone - found.keys() - set(found.values()))
    return Reach(
        found, tier_of, not_yet_pinged, min(next_waves, default=None) if not_yet_pinged else None
    )


def _line_up(request: Request, tier: Tier, roster: Roster) -> list[str]:
    """Order a tier: those named in person first, and each part from where this request starts."""
    named = set(filter(is_user_id, tier.principals))
    share = zlib.crc32((request.origin.bundle or request.id).encode()) / 2**32
    line: list[str] = []
    for people in (sorted(named), sorted(roster.members(tier.principals) - named)):
        start = int(share * len(people))
        line += people[start:] + people[:start]
    return line


def _allowance(request: Request, tier: Tier, now: datetime) -> tuple[int | None, datetime | None]:
    """Say how many of a tier are pinged by now, None being all, and when its next wave is."""
    size, hours = request.terms.ping, request.terms.hours
    if size is None:
        return None, None
    most = min(size * WAVES, max(size, MOST_BEFORE_REMINDERS))
    waves = max(working_hours.between(tier.since, now, hours) // GAP, 0) + 1
    if size * waves < most:
        return size * waves, working_hours.after(tier.since, GAP * waves, hours)
    return most + (size * request.routing.reminders if waves > 1 else 0), None
