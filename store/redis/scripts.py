"""The Lua that Redis runs. It checks and writes; no rule lives here."""

_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""

_RUN = """
local function run()
  local info = redis.pcall('INFO', 'server')  -- Hosted servers may forbid it.
  local at = type(info) == 'string' and info:find('run_id:', 1, true)
  return at and info:match('^run_id:(%w+)', at) or ''
end
"""

_COUNTED_FOR = 7 * 24 * 3600
"""Seconds for which the count of a process's writes outlives its first write, or its last beat."""

LOAD = (
    _RUN
    + """
local offset, written = unpack(redis.call('MGET', KEYS[1], KEYS[2]))
local found = {redis.call('TIME'), offset or '0', written or '0', ARGV[1] == '1' and run() or ''}
for i = 3, #KEYS do
  found[#found + 1] = redis.call('HMGET', KEYS[i], 'version', 'format', 'json')
end
return found
"""
)
"""KEYS: the clock's offset, the count of our writes, then records. ARGV: 1 to get the `run_id`."""

BEAT = f"""
redis.call('SET', KEYS[1], ARGV[1])
local written = redis.call('INCR', KEYS[2])
redis.call('EXPIRE', KEYS[2], {_COUNTED_FOR})
return written
"""
"""KEYS: the last sign of life, the count of our writes. ARGV: the time."""

VERSIONS = """
local found = {}
for i = 1, #KEYS do found[i] = redis.call('HGET', KEYS[i], 'version') or '0' end
return found
"""

COMMIT = (
    _RUN
    + f"local counted_for = {_COUNTED_FOR}"
    + """
local receipt = redis.call('GET', KEYS[1])
if receipt == 'begun' then return redis.error_reply('ERR this change was written only in part') end
if receipt then
  redis.call('EXPIRE', KEYS[1], 120)  -- A write, so that a WAIT after a resend has one to confirm.
  return 0
end
local checks, writes, lanes = unpack(cjson.decode(ARGV[1]))
local is_fit = {}
for number, check in ipairs(checks) do
  local key, field, value = unpack(check)
  if field:sub(1, 1) == '#' then
    if redis.call('ZCOUNT', key, field:sub(2), '+inf') > tonumber(value) then return number end
  else
    local found = field == '' and redis.call('GET', key)
    if field ~= '' then found = redis.call('HGET', key, field) end
    if (found or '0') ~= value then return number end
  end
  is_fit[key] = true
end
if ARGV[2] ~= '' and ARGV[2] ~= run() then return #checks end
if ARGV[3] ~= '0' and tonumber(redis.call('GET', KEYS[2]) or 0) < tonumber(ARGV[3]) then
  return #checks
end
-- Lua does not roll back, so look first for what could make a write fail.
local types = {H = 'hash', Z = 'zset', X = 'stream', L = 'list', R = 'list'}
local function unfit(command, key, ...)
  if redis.acl_check_cmd and not redis.acl_check_cmd(command, key, ...) then
    return 'NOPERM this user may not ' .. command .. ' ' .. key
  end
  local wanted = not is_fit[key] and types[command:sub(1, 1)]
  local found = wanted and redis.call('TYPE', key).ok
  if wanted and found ~= 'none' and found ~= wanted then
    return 'WRONGTYPE ' .. key .. ' is a ' .. found .. ', and must be a ' .. wanted
  end
  is_fit[key] = true
end
for _, lane in ipairs(lanes) do
  if lane.finished then is_fit[lane.list], is_fit[lane.due] = true, true end  -- We took it there.
end
for _, write in ipairs(writes) do
  local problem = unfit(unpack(write))
  if problem then return redis.error_reply(problem) end
end
for _, lane in ipairs(lanes) do
  local problem = unfit('ZADD', lane.due, 0, lane.name) or unfit('LPUSH', lane.wake, 0)
  if problem then return redis.error_reply(problem) end
  lane.held = redis.call('HMGET', lane.lease, 'token', 'attempt', 'hurried')
end
-- A full Redis refuses only a script's first write, so the first must be one that it refuses.
if ARGV[4] == '1' then redis.call('SET', KEYS[1], 'done', 'EX', 120) end
for _, write in ipairs(writes) do
  local reply = redis.pcall(unpack(write))
  if type(reply) == 'table' and reply.err then
    redis.call('SET', KEYS[1], 'begun', 'EX', 120)
    return reply
  end
end
local time, is_woken = nil, {}
local function now()
  time = time or redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
for _, lane in ipairs(lanes) do
  local token, attempt, hurried = unpack(lane.held)
  local offset, is_due = math.min(lane.offset, hurried or lane.offset), false
  if lane.finished then
    is_due = redis.call('EXISTS', lane.list) == 1
  elseif token then
    if offset < 0 then redis.call('HSET', lane.lease, 'hurried', string.format('%d', offset)) end
  else
    local score = tonumber(redis.call('ZSCORE', lane.due, lane.name))
    local overtakes = score and offset < 0 and score > now() + offset / (lane.eager and 1 or 2)
    is_due = not score or (overtakes and (attempt or '0') == '0')
  end
  if is_due then redis.call('ZADD', lane.due, now() + offset, lane.name) end
  if is_due and not is_woken[lane.wake] then
    if redis.call('LPUSH', lane.wake, 0) > 1 then redis.call('LTRIM', lane.wake, 0, 0) end
    is_woken[lane.wake] = true
  end
end
local written = redis.call('INCR', KEYS[2])
if written == 1 then redis.call('EXPIRE', KEYS[2], counted_for) end
return -written
"""
)
"""Applies a change. Returns the number of the check that failed, which after a loss of writes is
the last; or the count of our writes, below zero; or 0 if the change was applied before.

KEYS: a receipt, the count of our writes, then every key of the plan.
ARGV: the plan, as JSON; the `run_id` that Redis must have, if any; how many of our writes it must
have counted; 1 to leave the receipt.

The plan holds the checks (key, field if it is a hash, value), the writes (whole commands) and the
lanes. A lane that was idle is scheduled, and rouses a worker. An urgent entry, whose offset is
below zero, makes urgent a lane that was not: at once, or if it is leased, when that lease ends.
An eager one also brings forward an urgent lane that was postponed.

A check with the field `#SCORE` is on a sorted set, and gives the most rows from that score on.
"""

ACQUIRE = (
    _NOW
    + """
local due, prefix, token, lease, head_start = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local taken, wait = {}, 1000
-- One more than there is room for, and a second ahead, to see when the next is due.
local function take(from, upto, room, urgent)
  local rows = redis.call(
    'ZRANGEBYSCORE', due, from, upto + 1000, 'WITHSCORES', 'LIMIT', 0, room + 1)
  for i = 1, #rows, 2 do
    local lane, left = rows[i], rows[i + 1] - upto
    if left > 0 then wait = math.min(wait, left) end
    if left > 0 or i > 2 * room then return end
    local list, held = prefix .. 'lane:' .. lane, prefix .. 'lease:' .. lane
    local head = redis.call('LINDEX', list, 0)
    if head then
      redis.call('ZADD', due, now + lease, lane)
      redis.call('HSET', held, 'token', token)
      local attempt = redis.call('HINCRBY', held, 'attempt', 1)
      taken[#taken + 1] = {lane, head, attempt, redis.call('LLEN', list), urgent}
    else
      redis.call('ZREM', due, lane)
      wait = 0
    end
  end
end
take('-inf', now - head_start, tonumber(ARGV[5]), 1)
take(now - head_start / 2, now, tonumber(ARGV[6]), 0)
return {wait, taken}
"""
)
"""Leases due lanes. Returns the milliseconds until more may be due, and the leases."""

RESCHEDULE = (
    _NOW
    + """
for i = 3, #KEYS do
  local lane, token, head_start = unpack(ARGV, 3 * i - 6, 3 * i - 4)
  if redis.call('HGET', KEYS[i], 'token') == token then
    local offset = ARGV[1] - head_start
    if ARGV[2] == 'postpone' and offset >= 0 then
      offset = redis.call('HGET', KEYS[i], 'hurried') or offset
    end
    redis.call('ZADD', KEYS[1], now + offset, lane)
    if ARGV[2] ~= 'renew' then redis.call('HDEL', KEYS[i], 'token', 'hurried') end
    if ARGV[2] == 'postpone' then redis.call('HINCRBY', KEYS[i], 'attempt', -1) end
  end
end
if ARGV[2] ~= 'renew' and redis.call('EXISTS', KEYS[2]) == 0 then
  redis.call('LPUSH', KEYS[2], 0)
end
return 0
"""
)
"""Moves the due time of leases that still hold.

KEYS: the schedule, its wake-up list, then leases.
ARGV: milliseconds; renew, retry or postpone; then each lane, its token and its head start.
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

OUTSTANDING = """
return redis.call('ZCOUNT', KEYS[1], '-inf', ARGV[1]) + redis.call('EXISTS', unpack(KEYS, 2))
"""
"""Zero if there is no work. KEYS: the timers, then each group's schedule. ARGV: the time."""

SWAP = """
local found = redis.call('GET', KEYS[1]) or ''
if found == ARGV[1] then
  for _, write in ipairs(cjson.decode(ARGV[2])) do redis.call(unpack(write)) end
end
return found
"""
"""Runs some commands if a key has the expected value, and returns the value that it had."""

PROBE = "return redis.call('SET', KEYS[1], '', 'PX', 1000)"
