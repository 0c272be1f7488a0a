"""The Lua that Redis runs. It checks and writes; no rule lives here."""

_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""

LOAD = """
local found = {redis.call('TIME'), redis.call('GET', KEYS[1]) or '0'}
for i = 2, #KEYS do found[i + 1] = redis.call('HMGET', KEYS[i], 'version', 'format', 'json') end
return found
"""
"""KEYS: the clock's offset, then records."""

COMMIT = (
    _NOW
    + """
local receipt = redis.call('GET', KEYS[1])
if receipt then
  redis.call('EXPIRE', KEYS[1], 120)  -- A write, so that a WAIT after a resend has one to confirm.
  return tonumber(receipt)
end
local checks, at = tonumber(ARGV[1]), 2
for i = 1, checks do
  if (redis.call('HGET', KEYS[i + 1], ARGV[at]) or '0') ~= ARGV[at + 1] then return i end
  at = at + 2
end
-- A full Redis refuses only a script's first write, so the first must be one that it refuses.
redis.call('SET', KEYS[1], 0, 'EX', 120)
local key, outcome = checks + 2, 0
while at <= #ARGV do
  local command, count = ARGV[at], tonumber(ARGV[at + 1])
  if command == 'DUE' then
    local list, due, wake, lease = unpack(KEYS, key, key + 3)
    local lane, offset, token = unpack(ARGV, at + 2, at + 4)
    key = key + 3
    local filled = redis.call('EXISTS', list) == 1
    if filled and redis.call('ZADD', due, 'NX', now + offset, lane) == 1 then
      if token == '' then
        redis.call('LPUSH', wake, 1)
        redis.call('LTRIM', wake, 0, 0)
      else
        redis.call('HSET', lease, 'token', token, 'attempt', 1)
        outcome = redis.call('DECR', KEYS[1])
      end
    end
  else
    redis.call(command, KEYS[key], unpack(ARGV, at + 2, at + 1 + count))
  end
  key, at = key + 1, at + 2 + count
end
return outcome
"""
)
"""Returns the number of the check that failed; otherwise -1 if it leased a lane, or 0.

KEYS: a receipt, one key for each check, then those of the writes.
ARGV: the number of checks; a field and a value for each; then for each write its command, the
number of its arguments, and those. DUE schedules a lane that was idle, and rouses a worker or,
given a token, leases the lane.
"""

ACQUIRE = (
    _NOW
    + """
local due, prefix, token, lease, divide = KEYS[1], ARGV[1], ARGV[2], ARGV[3], now - ARGV[4]
local taken = {}
local function take(from, to, room, urgent)
  if room == '0' then return end
  for _, lane in ipairs(redis.call('ZRANGEBYSCORE', due, from, to, 'LIMIT', 0, room)) do
    local list, held = prefix .. 'lane:' .. lane, prefix .. 'lease:' .. lane
    local head = redis.call('LINDEX', list, 0)
    if head then
      redis.call('ZADD', due, now + lease, lane)
      redis.call('HSET', held, 'token', token)
      local attempt = redis.call('HINCRBY', held, 'attempt', 1)
      taken[#taken + 1] = {lane, head, attempt, redis.call('LLEN', list), urgent}
    else
      redis.call('ZREM', due, lane)
    end
  end
end
take('-inf', divide, ARGV[5], 1)
take(divide + 1, now, ARGV[6], 0)
local soon = redis.call('ZRANGEBYSCORE', due, now + 1, now + 1000, 'WITHSCORES', 'LIMIT', 0, 1)
return {soon[2] and soon[2] - now or 1000, taken}
"""
)
"""Leases due lanes. Returns the milliseconds until more may be due, and the leases."""

RESCHEDULE = (
    _NOW
    + """
for i = 3, #KEYS do
  local lane, token = ARGV[2 * i - 3], ARGV[2 * i - 2]
  if redis.call('HGET', KEYS[i], 'token') == token then
    redis.call('ZADD', KEYS[1], now + ARGV[1], lane)
    if ARGV[2] ~= 'renew' then redis.call('HDEL', KEYS[i], 'token') end
    if ARGV[2] == 'postpone' then redis.call('HINCRBY', KEYS[i], 'attempt', -1) end
  end
end
if ARGV[2] ~= 'renew' and redis.call('EXISTS', KEYS[2]) == 0 then
  redis.call('LPUSH', KEYS[2], 1)
end
return 0
"""
)
"""Moves the due time of leases that still hold.

KEYS: the schedule, its wake-up list, then leases.
ARGV: milliseconds; renew, retry or postpone; lanes and tokens.
"""

UNPARK = (
    _NOW
    + """
if redis.call('LREM', KEYS[1], 1, ARGV[1]) == 0 then return 0 end
redis.call('RPUSH', KEYS[2], ARGV[3])
redis.call('ZADD', KEYS[3], 'NX', now, ARGV[2])
return 1
"""
)
"""Queues a parked entry again, unless another replica just did.

KEYS: the parked list, the lane, its schedule. ARGV: the parked row, the lane's name, the entry.
"""

PROBE = "return redis.call('SET', KEYS[1], '', 'PX', 1000)"
