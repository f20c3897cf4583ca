-- Ends turns. For each one, acknowledging the task, storing the tasks that it
-- spawned, its effects, and letting the next of its job go are one step, which
-- happens once, and only for the worker whose turn it still is.
--
-- Arguments: the key of today's count; a count; for each turn, the values read
-- below, its effects and its spawn; then the batch's upkeep. Replies with 1 if
-- more work is due, and then "ended", "stale" or "no room" for each.

local MAX_CAP = 256
local SPAWN_ROOM = 0.9
local ROOM_PAUSE = 0.25 * SECOND
local LATEST_LIFE = 101 * 86400 -- outlasts the longest retry policy

local full = outOfMemory()
ignoreFullMemory()

local used, limit

local function hasRoom()
  if not used then used, limit = memory() end
  return not full and used < limit * SPAWN_ROOM
end

-- Without room, a fan-out waits for deliveries to drain. But if events are what
-- fills Redis, nothing will. So a tenant with no deliveries in line may go on, a
-- batch at a time, unless its last ones failed and took more room for good.
local mayGoOn = {}

local function maySpawn(tenant)
  if hasRoom() then return true end
  if mayGoOn[tenant] == nil then
    local party = TENANT .. tenant .. ':out:'
    mayGoOn[tenant] = redis.call('EXISTS', party .. 'ready', party .. 'busy', party .. 'clogged') == 0
  end
  return mayGoOn[tenant]
end

local paces = {}

local function paceOf(line)
  if not paces[line] then
    local cap = tonumber(redis.call('HGET', TENANT .. line .. ':pace', 'cap')) or FIRST_CAP
    paces[line] = {cap = cap, busy = redis.call('ZCARD', TENANT .. line .. ':busy')}
  end
  return paces[line]
end

-- A cap doubles with each round of good answers, as long as it is being used.
local function adjust(line, signal)
  local pace = paceOf(line)
  pace.slow = signal == 'slow' or signal == 'hung'
  if signal == 'good' then
    if pace.cap < math.min(pace.busy * 2, MAX_CAP) then pace.cap = pace.cap + 1 end
  elseif signal == 'slow' then
    pace.cap = pace.cap + (pace.cap > FIRST_CAP and -1 or pace.cap < FIRST_CAP and 1 or 0)
  elseif signal == 'hung' or signal == 'pushback' then
    pace.cap = math.max(math.floor(pace.cap / 2), 1)
  elseif tonumber(signal) then
    pace.cap = tonumber(signal)
  end
end

-- Marks a task as needless. Unless it is being worked on, it stops holding back
-- its job and goes straight to a handler, to be recorded as skipped.
local function supersede(id)
  local state, group, line, chain, turn =
    unpack(redis.call('HMGET', TASK .. id, 'state', 'group', 'line', 'chain', 'turn'))
  if not state or state == 'archived' then return end
  redis.call('HSET', TASK .. id, 'superseded', 1)
  if state == 'active' and string.sub(turn, -1) ~= '!' then return end
  if state ~= 'active' then
    leave(id, state, group)
    route(id)
  end
  if chain then unchain(id, line .. ':job:' .. chain) end
end

local function spawn(crowd, id, line, msg, chain, latest, skippable)
  local latestKey = latest ~= '' and TENANT .. line .. ':latest:' .. latest
  local earlier = latestKey and redis.call('GET', latestKey)
  if earlier and earlier ~= id then
    redis.call('DEL', latestKey)
    supersede(earlier)
  end
  if store(id, line, msg, chain, crowd) and latestKey and skippable == '1' then
    redis.call('SET', latestKey, id, 'EX', LATEST_LIFE)
    redis.call('HSET', TASK .. id, 'latest', latest)
  end
  if used then used = used + #msg end
end

-- Whether the line's party has little waiting, taking its other lines to be alike.
local function isTrickle(line)
  local waiting = math.max(redis.call('ZCARD', GROUP .. line), 1)
  if waiting > TRICKLE then return false end
  local lines = redis.call('ZCARD', TENANT .. partyOf(line) .. ':ready')
  return waiting * lines + redis.call('ZCARD', GROUP .. tenantOf(line) .. ':held') <= TRICKLE
end

local acked, trickles, todayKey = {}, {}, args(1)

local function endTurn()
  local id, turn, from, ending, note, letter, signal, spawned = args(8)
  local owner, state, line, chain, latest, superseded, crowd =
    unpack(redis.call('HMGET', TASK .. id, 'turn', 'state', 'line', 'chain', 'latest', 'superseded', 'crowd'))
  spawned = tonumber(spawned)
  if owner == turn or not state then free(id, from) end

  -- A single copy takes the place of its event, so it always fits.
  local mine = owner == turn and state == 'active'
  local cramped = mine and spawned > (ending == 'done' and 1 or 0) and not maySpawn(tenantOf(from))
  if not mine or cramped then
    commands(false)
    at = at + 6 * spawned
    if not cramped then return owner == turn .. '!' and 'ended' or 'stale' end
    paceOf(from).pause = true
    leave(id, state)
    route(id)
    return 'no room'
  end

  commands(true) -- first, so that if they fail, the task is as it was
  if (ending == 'retry' or letter ~= '') and not hasRoom() then
    redis.call('SET', TENANT .. partyOf(from) .. ':clogged', 1, 'EX', 60)
  end
  if signal ~= '' then adjust(from, signal) end
  local over = ending == 'done' or ending == 'archive'
  if latest and over then
    local latestKey = TENANT .. line .. ':latest:' .. latest
    if redis.call('GET', latestKey) == id then redis.call('DEL', latestKey) end
  end
  if ending == 'done' then
    redis.call('DEL', TASK .. id)
    push(acked, id)
    if not crowd and trickles[from] == nil then trickles[from] = isTrickle(from) end
  else
    -- For a retry or the archive, it stays active until asynq has moved it.
    redis.call('HSET', TASK .. id, 'turn', turn .. '!', 'note', note, 'letter', letter)
    if over then redis.call('HDEL', TASK .. id, 'chain', 'latest', 'superseded') end
    if ending == 'again' then
      leave(id, state)
      route(id)
    end
  end
  for _ = 1, spawned do spawn(crowd, args(6)) end
  if chain and (over or superseded) then unchain(id, line .. ':job:' .. chain) end
  return 'ended'
end

-- Each removal from asynq's active list scans it. For more than a few it is
-- cheaper to write the list anew from the leases, which name the same tasks.
local function acknowledge()
  local active, leases = ASYNQ .. 'active', ASYNQ .. 'lease'
  redis.call('ZREM', leases, unpack(acked))
  if #acked < 12 or type(redis.pcall('SORT', leases, 'BY', 'nosort', 'STORE', active)) == 'table' then
    for _, id in ipairs(acked) do redis.call('LREM', active, 1, id) end
  end
  redis.call('INCRBY', ASYNQ .. 'processed', #acked)
  if redis.call('INCRBY', todayKey, #acked) == #acked then redis.call('EXPIRE', todayKey, 90 * 86400) end
end

local replies = {0}
local ok, fault = pcall(function()
  for i = 1, tonumber(args(1)) do replies[i + 1] = endTurn() end
  commands(true)
end)

-- Even after a fault, the turns before it must be completed.
flush()
wake(trickles)
if #acked > 0 then acknowledge() end
for line, pace in pairs(paces) do
  local key = TENANT .. line .. ':pace'
  redis.call('HSET', key, 'cap', pace.cap, 'slow', pace.slow and 1 or 0, 'answered', NOW)
  if pace.pause then redis.call('HSET', key, 'next', int(now + ROOM_PAUSE)) end
  redis.call('EXPIRE', key, 86400)
end
if not ok then error(fault) end
replies[1] = #redis.call('ZRANGEBYSCORE', TURNS, '-inf', int(now + SECOND / 5), 'LIMIT', 0, 1)
return replies
