"""Whether a call goes to Slack now, or when: the limits as tables, and pure rules over them.

Each limit is a bucket. A call goes if its buckets have room beyond what is kept free for higher
priorities, so under load the lowest stop first. A call that must wait is given a time after those
of its priority that wait already, so that a backlog comes back one by one.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum

from bot.rules.roster import is_user_id
from store.records.budgets import Bucket, Budget


class Priority(IntEnum):
    AWAITED = 0
    """A card, its first DM, a reply, an answer, the pressed copy and the thread's card."""
    SOON = 1
    """A request's other DMs; the notes under an API caller's card."""
    UNATTENDED = 2
    """What follows from a timer, such as an expired card and the reply to it; a new status."""
    TIMED = 3
    """Reminders, escalations and later waves."""
    CATCH_UP = 4
    """The other copies of a request that has been decided; the cards of a caller with a backlog."""
    SPARE = 5
    """The other copies of one that still waits, and App Homes that follow changes."""


KEPT_FREE = {
    Priority.AWAITED: 0.0,
    Priority.SOON: 0.35,
    Priority.UNATTENDED: 0.5,
    Priority.TIMED: 0.6,
    Priority.CATCH_UP: 0.7,
    Priority.SPARE: 0.85,
}
"""The share of each bucket that a priority leaves to those above it."""


@dataclass(frozen=True)
class Limit:
    gap: timedelta
    """Between calls, in the long run."""
    burst: float


def _per_minute(calls: int) -> Limit:
    # Slack publishes no burst. This is a little under a quarter of a minute's allowance.
    return Limit(timedelta(minutes=1) / calls, calls * 0.225)


POST = "chat.postMessage"
LIMITS = {
    "agents.sessions.setStatus": _per_minute(50),
    POST: _per_minute(300),
    **dict.fromkeys(("chat.postEphemeral", "users.info", "files.info"), _per_minute(100)),
    "conversations.members": _per_minute(100),
    **dict.fromkeys(("views.publish", "views.update"), _per_minute(100)),
    "files.getUploadURLExternal": _per_minute(100),
    "files.completeUploadExternal": _per_minute(100),
    **dict.fromkeys(("chat.update", "users.lookupByEmail"), _per_minute(50)),
    **dict.fromkeys(("conversations.history", "conversations.replies"), _per_minute(50)),
    **dict.fromkeys(("conversations.open", "conversations.info"), _per_minute(50)),
    **dict.fromkeys(("users.list", "usergroups.list", "reactions.remove"), _per_minute(20)),
    "reactions.add": _per_minute(20),  # Slack allows 50, but each 👀 must come off again.
}
"""For the workspace. A method that is not listed waits only after a 429."""
POSTS_IN_A_CHANNEL = Limit(timedelta(seconds=1), 4)
TIMED_POSTS_TO_A_PERSON = Limit(timedelta(seconds=40), 1)
"""Our own limit. What gathers behind it becomes a digest."""

SLOWER_AFTER_A_REFUSAL = 1.25
SLOWEST = 4
REFUSAL_REMEMBERED = timedelta(minutes=10)
CHANNELS_THAT_MEAN_ALL = 3
"""A 429 does not say whose limit it is. In so many channels at once, it is the workspace's."""
CLOCK_ERROR = timedelta(milliseconds=20)
"""A call that comes back this much before its turn keeps it."""
_WORKSPACE = "workspace"
_NO_LIMIT = Limit(timedelta(microseconds=1), 1)


@dataclass(frozen=True)
class SlackCall:
    method: str
    channel: str | None = None
    priority: Priority = Priority.AWAITED


def spend(budget: Budget, now: datetime, *, call: SlackCall) -> tuple[Budget, timedelta]:
    """Count a call that may go now, or else say how long it is until its turn."""
    limits = {name: _limit(call.method, name) for name in _bucket_names(call)}
    buckets = _in_use(budget, call.method, now)
    ours = {name: _drained(buckets.get(name), limit, now) for name, limit in limits.items()}
    ready = {name: _room_at(ours[name], limits[name], call.priority) for name in ours}
    fullest = max(ready, key=ready.__getitem__)
    if ready[fullest] <= now + CLOCK_ERROR:
        buckets |= {name: bucket.evolve(used=bucket.used + 1) for name, bucket in ours.items()}
        return Budget(buckets=buckets), timedelta()
    bucket, turn = ours[fullest], ready[fullest]
    if (last := bucket.last_turns.get(call.priority)) and last > now:
        turn = max(turn, last + limits[fullest].gap * bucket.slowdown)
    buckets[fullest] = bucket.evolve(last_turns=bucket.last_turns | {int(call.priority): turn})
    return Budget(buckets=buckets), turn - now


def refused_for(budget: Budget, now: datetime, *, call: SlackCall) -> timedelta:
    """Say how much longer Slack has asked us to hold this call. With pacing off, that is all."""
    held = [budget.buckets[name].at for name in _bucket_names(call) if name in budget.buckets]
    return max([now, *held]) - now


def learn(
    budget: Budget, now: datetime, *, call: SlackCall, retry_after: timedelta
) -> tuple[Budget, None]:
    """Take in a 429: hold its bucket for as long as Slack says, and then go more slowly."""
    buckets = _in_use(budget, call.method, now)

    def hold(name: str, until: datetime) -> None:
        limit = _limit(call.method, name)
        bucket = _drained(buckets.get(name), limit, now)
        # Calls that were under way together are refused together, and teach the same thing.
        slower = 1 if bucket.at > now + CLOCK_ERROR else SLOWER_AFTER_A_REFUSAL
        buckets[name] = bucket.evolve(
            used=limit.burst - 1,
            at=max(bucket.at, until),
            slowdown=min(bucket.slowdown * slower, SLOWEST),
            slowed_until=until + REFUSAL_REMEMBERED,
        )

    hold(_channel(call) or _WORKSPACE, now + retry_after)
    channels = (bucket for name, bucket in buckets.items() if name != _WORKSPACE)
    held = [bucket.at for bucket in channels if bucket.slowed_until and bucket.at > now]
    if len(held) >= CHANNELS_THAT_MEAN_ALL:
        hold(_WORKSPACE, min(held))
    return Budget(buckets=buckets), None


def _channel(call: SlackCall) -> str | None:
    return f"channel:{call.channel}" if call.method == POST else None


def _bucket_names(call: SlackCall) -> list[str]:
    if not (channel := _channel(call)):
        return [_WORKSPACE]
    throttled = call.priority is Priority.TIMED and is_user_id(call.channel or "")
    return [_WORKSPACE, channel, *([f"person:{call.channel}"] if throttled else [])]


def _limit(method: str, name: str) -> Limit:
    if name == _WORKSPACE:
        return LIMITS.get(method, _NO_LIMIT)
    return TIMED_POSTS_TO_A_PERSON if name.startswith("person:") else POSTS_IN_A_CHANNEL


def _in_use(budget: Budget, method: str, now: datetime) -> dict[str, Bucket]:
    """Leave out the buckets that are as good as new."""

    def matters(bucket: Bucket, limit: Limit) -> bool:
        empty_at = bucket.at + limit.gap * bucket.slowdown * bucket.used
        return max(empty_at, bucket.slowed_until or now, *bucket.last_turns.values()) > now

    return {name: one for name, one in budget.buckets.items() if matters(one, _limit(method, name))}


def _drained(bucket: Bucket | None, limit: Limit, now: datetime) -> Bucket:
    if bucket is None:
        return Bucket(at=now)
    if now <= bucket.at:
        return bucket
    used = max(0, bucket.used - (now - bucket.at) / (limit.gap * bucket.slowdown))
    if bucket.slowed_until and now >= bucket.slowed_until:
        bucket = bucket.evolve(slowdown=1, slowed_until=None)
    return bucket.evolve(used=used, at=now)


def _room_at(bucket: Bucket, limit: Limit, priority: Priority) -> datetime:
    allowed = max(1, limit.burst * (1 - KEPT_FREE[priority]))
    return bucket.at + limit.gap * bucket.slowdown * max(0, bucket.used + 1 - allowed)
