-- Makes the next tasks active, as asynq's own dequeue would. Choosing a task,
-- giving it a slot and spending its line's rate are one step, so that caps and
-- rates hold over any number of workers.
--
-- Replies with the microseconds until more is due, and then eight values for
-- each task.

local feeder, number, received, lease, workerClock = args(5)
local turn, tookKey = feeder .. '.' .. number, OURS .. 'took:' .. feeder
local want, running, maxRunning, bytes, maxBytes = args(5)
want, running, bytes = tonumber(want), tonumber(running), tonumber(bytes)

local PARTY_CAP = 512         -- slots for all of a tenant's endpoints together
local LARGE = 64 * 1024       -- bytes of one task
local PARTY_SHARE = 32        -- tasks in one turn, at least
local LINE_SHARE = 16
local SLOT_LIFE = 30 * SECOND -- frees what a crashed worker held
local RATE_SLACK = 0.02 * SECOND
local RATE_MARGIN = 1.02      -- pays for the slack, so that no second gets too many
local ROUTED = 200
local COLD_STARTS = 8         -- tasks in one take that may need a TLS handshake
local TOOK_LIFE = 120         -- seconds; by then asynq has recovered the tasks

local byteLimit = math.min(tonumber(maxBytes), bytes + 2 * 1024 * 1024)
local slotEnd = int(now + SLOT_LIFE)
local reply, taken, leases, emptied, cold = {0}, {}, {}, {}, 0

local function sated() return #taken >= want or bytes >= byteLimit or cold >= COLD_STARTS end

local function workerLoad() return math.max((running + #taken) / maxRunning, bytes / maxBytes) end

-- The last quarter of a worker is for tenants that hold little. No party gets more
-- than a few slots there, and one that holds any gets no large task.
local function reserved(held) return held >= math.min(maxRunning / 128, 16) and workerLoad() >= 3 / 4 end

local function tooLarge(id, held)
  return held > 0 and bytes >= maxBytes * 3 / 4 and redis.call('HSTRLEN', TASK .. id, 'msg') > LARGE
end

-- Counts the slots in use. Expired ones are cleared only when they may matter.
local function busy(key, matters)
  local n = redis.call('ZCARD', key)
  if n > 0 and n >= matters then n = n - redis.call('ZREMRANGEBYSCORE', key, '-inf', NOW) end
  return n
end

-- Whether a line has lately given a quick answer.
local function lively(slow, silence) return not slow and silence < 5 * SECOND end

-- How many slots a line may hold. The fuller the worker or the party, the less
-- goes to lines that may sit on them for a whole time-out.
local function allowed(cap, slow, silence, load)
  if load < 1 / 4 then return cap end
  if lively(slow, silence) then return load < 1 / 2 and cap or math.min(cap, 16) end
  if slow and silence < 60 * SECOND and load >= 3 / 4 then return 0 end
  return 1
end

local function occupy(key, slots, first)
  if #slots < first then return end
  redis.call('ZADD', key, unpack(slots, first))
  redis.call('EXPIRE', key, 2 * SLOT_LIFE / SECOND)
end

-- Returns to their lines the tasks of a take whose reply never arrived. They
-- would otherwise wait a minute or two for asynq's lease recovery.
local function putBack(lostTurn)
  for _, id in ipairs(redis.call('LRANGE', ASYNQ .. 'active', 0, -1)) do
    local owner, line = unpack(redis.call('HMGET', TASK .. id, 'turn', 'line'))
    if owner == lostTurn then
      leave(id, 'active')
      local group = route(id)
      free(id, group)
      if group ~= line then free(id, line) end -- it was superseded, perhaps since it was taken
    end
  end
  wake()
end

local function activate(id, line, version)
  local msg, note, letter, chain, superseded =
    unpack(redis.call('HMGET', TASK .. id, 'msg', 'note', 'letter', 'chain', 'superseded'))
  if not msg then return false end
  redis.call('HSET', TASK .. id, 'state', 'active', 'group', '', 'turn', turn)
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = id, msg, line, note
  reply[n + 5], reply[n + 6], reply[n + 7], reply[n + 8] = letter, chain, superseded, version
  push(taken, id)
  push(leases, lease, id)
  bytes = bytes + #msg
  return true
end

-- Takes up to share tasks from a line, and adds their slots to the list.
-- Returns when to visit the line again, or nil if it is empty. The end of a
-- turn brings a line forward, so the long waits here are only a fallback.
local function serveLine(line, share, held, rate, version, slots)
  local load = math.max(workerLoad(), held / PARTY_CAP)
  local paceKey, busyKey = TENANT .. line .. ':pace', TENANT .. line .. ':busy'
  local cap, slow, answered, due = unpack(redis.call('HMGET', paceKey, 'cap', 'slow', 'answered', 'next'))
  cap, due = tonumber(cap) or FIRST_CAP, math.max(tonumber(due) or 0, now - RATE_SLACK)
  if due > now then return due end

  local silence = now - (answered or 0)
  slow = slow == '1'
  local limit = allowed(cap, slow, silence, load)
  local spare = limit - busy(busyKey, limit)
  local whenFull = now + (limit < cap and 1 or 5) * SECOND
  if spare <= 0 then return whenFull end

  local n, gap = math.min(share, spare), rate and SECOND * RATE_MARGIN / rate
  if gap then n = math.min(n, math.floor((now - due) / gap) + 1) end
  local ids = redis.call('ZRANGE', GROUP .. line, 0, n) -- one more, to see if any are left
  local first, popped = #slots + 1, 0
  while popped < math.min(n, #ids) and not sated() do
    if tooLarge(ids[popped + 1], held + popped) then
      spare, whenFull = popped, now + SECOND
      break
    end
    popped = popped + 1
    if activate(ids[popped], line, version) then push(slots, slotEnd, ids[popped]) end
  end
  if not lively(slow, silence) and string.find(line, ':out:') then cold = cold + popped end
  if popped > 0 then redis.call('ZREMRANGEBYRANK', GROUP .. line, 0, popped - 1) end
  occupy(busyKey, slots, first)
  if gap then
    due = due + popped * gap
    redis.call('HSET', paceKey, 'next', int(due))
    redis.call('EXPIRE', paceKey, 86400)
  end
  if popped == #ids then return nil end
  return popped == spare and whenFull or math.max(due, now)
end

-- Gives a party one turn. Returns when its next is due, or nil if it has
-- nothing left.
local function serveParty(party, share)
  local readyKey, busyKey = TENANT .. party .. ':ready', TENANT .. party .. ':busy'
  local held = busy(busyKey, PARTY_CAP / 4)
  if held >= PARTY_CAP then return now + 5 * SECOND end
  share = math.min(share, PARTY_CAP - held)

  local lines = redis.call('ZRANGEBYSCORE', readyKey, '-inf', NOW, 'LIMIT', 0, share)
  local fields = {'version'}
  for i, line in ipairs(lines) do
    fields[i + 1] = 'rate:' .. (string.match(line, '^[^:]*:out:(.*)') or '')
  end
  local rules = redis.call('HMGET', TENANT .. tenantOf(party) .. ':rules', unpack(fields))

  local slots, lineShare = {}, math.max(LINE_SHARE, math.ceil(share / math.max(#lines, 1)))
  for i, line in ipairs(lines) do
    local given = #slots / 2
    if given >= share or sated() or reserved(held + given) then break end
    local due = serveLine(line, math.min(lineShare, share - given), held + given, tonumber(rules[i + 1]), rules[1], slots)
    if due then
      redis.call('ZADD', readyKey, int(due), line)
    else
      redis.call('ZREM', readyKey, line)
      push(emptied, line)
    end
  end
  occupy(busyKey, slots, 1)

  local due = redis.call('ZRANGE', readyKey, 0, 0, 'WITHSCORES')[2]
  return due and math.max(tonumber(due), reserved(held + #slots / 2) and now + SECOND or now)
end

ignoreFullMemory()

-- A worker numbers its takes, and says from which it last received any tasks.
-- One that comes twice, or after its successor, does nothing.
local took = redis.call('GET', tookKey) or '0'
if tonumber(took) >= tonumber(number) then return {0} end
if tonumber(took) > tonumber(received) then
  putBack(feeder .. '.' .. took)
  redis.call('SET', tookKey, received, 'EX', TOOK_LIFE)
end
if redis.call('EXISTS', ASYNQ .. 'paused') == 1 then
  flush()
  return {SECOND}
end

-- What asynq made pending, and retries that are due, go back to their lines.
local pending = redis.call('RPOP', ASYNQ .. 'pending', ROUTED) or {}
local retries = redis.call('ZRANGEBYSCORE', ASYNQ .. 'retry', '-inf', workerClock, 'LIMIT', 0, ROUTED)
if #retries > 0 then redis.call('ZREM', ASYNQ .. 'retry', unpack(retries)) end
for _, id in ipairs(pending) do route(id, true) end
for _, id in ipairs(retries) do route(id) end
flush()

local parties = redis.call('ZRANGEBYSCORE', TURNS, '-inf', NOW, 'LIMIT', 0, math.min(want, 64))
local later, through = {}, {}
for _, party in ipairs(parties) do
  if sated() then break end
  local due = serveParty(party, math.max(PARTY_SHARE, math.ceil(want / #parties)))
  if due then push(later, int(due), party) else push(through, party) end
end
if #later > 0 then redis.call('ZADD', TURNS, unpack(later)) end
if #through > 0 then redis.call('ZREM', TURNS, unpack(through)) end
if #emptied > 0 then redis.call('SREM', ASYNQ .. 'groups', unpack(emptied)) end
if #taken > 0 then
  redis.call('SET', tookKey, number, 'EX', TOOK_LIFE)
  redis.call('LPUSH', ASYNQ .. 'active', unpack(taken))
  redis.call('ZADD', ASYNQ .. 'lease', unpack(leases))
end

if #pending < ROUTED and #retries < ROUTED then
  local due = tonumber(redis.call('ZRANGE', TURNS, 0, 0, 'WITHSCORES')[2]) or math.huge
  reply[1] = math.min(math.max(due - now, 0), SECOND)
end
return reply
