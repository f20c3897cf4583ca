-- The start of every script in this package. Each acts on one shard.
--
-- A line is named <tenant>:<side>:<name>, where the side is "in" for events
-- and "out" for deliveries. Its first two parts name a party, which is what
-- takes turns. Times are microseconds on Redis's clock.
--
--   asynq:{q}:g:<line>              waiting task ids, by when they first joined
--   asynq:{q}:g:<tenant>:held       ids that wait for an earlier task of their job
--   jobhook:{q}:turns               parties, by when they may next be served
--   jobhook:{q}:chains              chains, by when their head is next checked
--   jobhook:{q}:bell                rung for new work; an idle worker blocks on it
--   jobhook:{q}:took:<feeder>       the number of a worker's last take
--   jobhook:{q}:call:<token>        the reply to a call that may be sent again
--   …:t:<party>:clogged             its deliveries are failing in a full Redis
--   …:t:<party>:ready               lines, by when they may next be served
--   …:t:<party or line>:busy        ids being worked on, by when their slot expires
--   …:t:<line>:pace                 cap, slow, answered, next
--   …:t:<line>:job:<job>            a chain: ids that run one at a time, in order
--   …:t:<line>:latest:<job>         the id that the job's next task supersedes
--
-- Beside asynq's msg, state and group, a task's hash has:
--
--   line, since    where it waits, and its place there
--   turn           who is working on it; "!" is added once that turn has ended
--   note           the handler's memory from one turn to the next
--   letter         what it was archived as
--   chain, latest  the job whose chain or latest key names it
--   superseded     set when a later task has made it needless
--   crowd          set if it, or what spawned it, came in a call for many tenants

local TURNS, ASYNQ, OURS = KEYS[1], ARGV[1], ARGV[2]
local TASK, GROUP, TENANT = ASYNQ .. 't:', ASYNQ .. 'g:', OURS .. 't:'
local SECOND = 1e6
local CHAIN_PATIENCE = 150 * SECOND
local FIRST_CAP = 4

-- A party that had nothing waiting goes ahead of those that have waited for
-- less than this. So a trickle passes a burst, but cannot starve it. Retries,
-- and a call for a crowd of tenants, come in waves and get no head start.
local HEAD_START = 10 * SECOND
local TRICKLE = 64 -- waiting tasks, at most

local clock = redis.call('TIME')
local now = clock[1] * SECOND + clock[2]

local function int(n) return string.format('%.0f', n) end
local NOW = int(now)

local function tenantOf(line) return string.match(line, '^[^:]*') end
local function partyOf(line) return string.match(line, '^[^:]*:[^:]*') end
local function isHeld(group) return group == tenantOf(group) .. ':held' end

-- Arguments are read in order, from ARGV[at + 1].
local at = 2

local function args(n)
  at = at + n
  return unpack(ARGV, at - n + 1, at)
end

-- Scripts do not roll back, so a fault in the history must not stop one half-way.
local MAY_FAIL = {xadd = true, xtrim = true, expire = true}

-- Reads a list of commands, runs them if run is true, and returns the reply to
-- the first. With claim, a first reply of 0 cancels the rest.
local function commands(run, claim)
  local first
  for i = 1, tonumber(args(1)) do
    local n = tonumber(args(1))
    if run then
      local reply = (MAY_FAIL[ARGV[at + 1]] and redis.pcall or redis.call)(args(n))
      if i == 1 then first, run = reply, not (claim and reply == 0) end
    else
      at = at + n
    end
  end
  return first
end

-- Once a script has written, Redis lets it go on even when memory is full, and
-- it always allows a DEL. Work that drains Redis starts with this.
local function ignoreFullMemory() redis.call('DEL', OURS .. 'nothing') end

-- Whether Redis refuses writes for lack of memory, as even one that hides its
-- figures does. It must be asked before the script has written.
local function outOfMemory()
  local reply = redis.pcall('SET', OURS .. 'nothing', 1, 'XX')
  return type(reply) == 'table' and reply.err ~= nil
end

-- Returns the bytes in use and the limit, which is infinite if it is hidden.
local function memory()
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then return 0, math.huge end
  local limit = tonumber(string.match(info, '\nmaxmemory:(%d+)')) or 0
  return tonumber(string.match(info, '\nused_memory:(%d+)')) or 0, limit > 0 and limit or math.huge
end

local function push(list, a, b)
  local n = #list
  list[n + 1], list[n + 2] = a, b
end

local function append(lists, key, a, b)
  lists[key] = lists[key] or {}
  push(lists[key], a, b)
end

-- Tasks join their groups in bulk. A script that routes or stores a task must
-- call this before it ends.
local joining, hurried = {}, {}

local function join(group, since, id, headStart)
  append(joining, group, since, id)
  hurried[group] = hurried[group] or headStart
end

local function flush()
  local groups, ahead, due = {}, {}, {}
  for group, members in pairs(joining) do
    redis.call('ZADD', GROUP .. group, unpack(members))
    push(groups, group)
    local party = partyOf(group)
    if not isHeld(group) and redis.call('ZADD', TENANT .. party .. ':ready', 'NX', NOW, group) == 1 then
      if hurried[group] then push(ahead, int(now - HEAD_START), party) end
      push(due, NOW, party)
    end
  end
  if #groups > 0 then redis.call('SADD', ASYNQ .. 'groups', unpack(groups)) end
  if #ahead > 0 then redis.call('ZADD', TURNS, 'NX', unpack(ahead)) end
  if #due > 0 then redis.call('ZADD', TURNS, 'LT', unpack(due)) end
  joining, hurried = {}, {}
end

-- Slots are freed in bulk too. A script that frees one must call wake.
local freed = {}

local function free(id, line) append(freed, line, id) end

-- The lines that are trickles, if any, get their party a head start again.
local function wake(trickles)
  local slots, lines, ahead, parties = {}, {}, {}, {}
  for line, ids in pairs(freed) do
    local party = partyOf(line)
    redis.call('ZREM', TENANT .. line .. ':busy', unpack(ids))
    for _, id in ipairs(ids) do append(slots, party, id) end
    append(lines, party, NOW, line)
    if trickles and trickles[line] then ahead[party] = int(now - HEAD_START) end
  end
  for party, ids in pairs(slots) do
    redis.call('ZREM', TENANT .. party .. ':busy', unpack(ids))
    redis.call('ZADD', TENANT .. party .. ':ready', 'XX', 'LT', unpack(lines[party]))
    push(parties, ahead[party] or NOW, party)
  end
  if #parties > 0 then redis.call('ZADD', TURNS, 'XX', 'LT', unpack(parties)) end
end

local stamped = 0

local function stamp()
  stamped = stamped + 1
  return int(now + stamped)
end

-- Takes a task out of whichever of asynq's lists it is in.
local function leave(id, state, group)
  if state == 'aggregating' then
    flush()
    redis.call('ZREM', GROUP .. group, id)
    if redis.call('EXISTS', GROUP .. group) == 0 then
      redis.call('SREM', ASYNQ .. 'groups', group)
      redis.call('ZREM', TENANT .. partyOf(group) .. ':ready', group)
    end
  elseif state == 'active' then
    redis.call('LREM', ASYNQ .. 'active', 1, id)
    redis.call('ZREM', ASYNQ .. 'lease', id)
  elseif state == 'pending' then
    redis.call('LREM', ASYNQ .. 'pending', 1, id)
  else
    redis.call('ZREM', ASYNQ .. state, id)
  end
end

-- Puts a stored task, which is in no list, in the group where it should wait,
-- and returns that. It keeps its old place, so a retry does not queue behind
-- everything that came since.
local function route(id, headStart)
  local state, line, since, chain, superseded =
    unpack(redis.call('HMGET', TASK .. id, 'state', 'line', 'since', 'chain', 'superseded'))
  if not state then return end
  if not line then line, since = '~plain:in:events', stamp() end -- from a plain asynq client
  local group = line
  if superseded then
    group = tenantOf(line) .. ':in:skipped'
  elseif chain and (redis.call('LPOS', TENANT .. line .. ':job:' .. chain, id) or 0) > 0 then
    group = tenantOf(line) .. ':held'
  end
  redis.call('HSET', TASK .. id, 'state', 'aggregating', 'group', group, 'line', line, 'since', since)
  join(group, since, id, headStart)
  return group
end

local IN_CROWD = {'crowd', '1'}

-- Stores a new task, at the end of its job's chain if chain is not empty.
-- Returns false if the id is taken, which means that it was stored before.
local function store(id, line, msg, chain, crowd, since)
  if redis.call('EXISTS', TASK .. id) == 1 then return false end
  local group = line
  since = since or stamp()
  if chain ~= '' then
    local name = line .. ':job:' .. chain
    redis.call('HSET', TASK .. id, 'chain', chain)
    if redis.call('RPUSH', TENANT .. name, id) > 1 then
      group = tenantOf(line) .. ':held'
    else
      redis.call('ZADD', OURS .. 'chains', int(now + CHAIN_PATIENCE), name)
    end
  end
  redis.call('HSET', TASK .. id, 'msg', msg, 'state', 'aggregating', 'group', group, 'line', line, 'since', since,
    unpack(crowd and IN_CROWD or {}))
  join(group, since, id, not crowd)
  return true
end

-- Takes a task out of the named chain, and lets the next one go.
local function unchain(id, name)
  redis.call('LREM', TENANT .. name, 1, id)
  local head = redis.call('LINDEX', TENANT .. name, 0)
  if not head then return redis.call('ZREM', OURS .. 'chains', name) end
  local state, group = unpack(redis.call('HMGET', TASK .. head, 'state', 'group'))
  if state == 'aggregating' and isHeld(group) then
    leave(head, state, group)
    route(head, redis.call('ZCARD', GROUP .. group) <= TRICKLE)
  end
end

-- Deletes a task, provided that its letter is still the one given.
local function drop(id, letter)
  local state, group, stored = unpack(redis.call('HMGET', TASK .. id, 'state', 'group', 'letter'))
  if not state or (stored or '') ~= letter then return 0 end
  leave(id, state, group)
  return redis.call('DEL', TASK .. id)
end

