"""How much waits, and for how long. Only sizes and the ends of sorted sets are read."""

from dataclasses import dataclass

from store.database import Store
from store.encoding import HEAD_START_MS
from store.lanes import GROUPS
from store.records.base import micros
from store.records.request_indexes import UNCLAIMED
from store.records.requests import LIVE, Status
from store.snapshot import PAUSE

_LANE_LAG = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local head, lags = tonumber(ARGV[1]), {}
for i = 1, #KEYS do
  local function first(from, to)
    return redis.call('ZRANGEBYSCORE', KEYS[i], from, to, 'WITHSCORES', 'LIMIT', 0, 1)[2]
  end
  local urgent, other = first('-inf', now - head / 2), first(now - head / 2, now)
  lags[i] = math.max(urgent and now - head - urgent or 0, other and now - other or 0)
end
return lags
"""
"""For each schedule, the milliseconds for which a due lane has waited for a worker."""


@dataclass(frozen=True)
class Gauges:
    """Ages and lags are in seconds."""

    requests: dict[Status, int]
    unclaimed: int
    """Those of the approved requests that an API caller would run."""
    oldest_pending: float
    timer_lag: float
    lane_lag: dict[str, float]
    parked: int
    paused: bool


async def read(store: Store) -> Gauges:
    found = await store.load(PAUSE)
    schedules = [f"{store.prefix}due:{group}" for group in GROUPS]
    lags = await store.connection.run(_LANE_LAG, schedules, [HEAD_START_MS])
    lane_lag = {group: lag / 1000 for group, lag in zip(GROUPS, lags, strict=True)}

    async def age_of_first(key: str) -> float:
        first = await store.call("ZRANGE", key, 0, 0, "WITHSCORES")
        return max(0, micros(found.now) - float(first[1])) / 1e6 if first else 0

    return Gauges(
        requests={status: await store.count(status) for status in LIVE},
        unclaimed=await store.count(UNCLAIMED),
        oldest_pending=await age_of_first(f"index:{Status.PENDING}"),
        # A due timer waits first to be queued, and then in its lane.
        timer_lag=max(await age_of_first("timers"), lane_lag["timers"]),
        lane_lag=lane_lag,
        parked=int(await store.call("LLEN", "parked")),
        paused=bool(found.pause.in_force(found.now)),
    )
