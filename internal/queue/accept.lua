-- Stores new tasks. For each one, the check for room, the mark against a
-- repeat, the task, its place in its job's order and its effects are one step:
-- no producer's crash can leave a mark without a task, or a gap in the order.
--
-- Arguments: a token, if the call must be known when it comes again; a count;
-- for each task, the values read below and its effects; then the batch's upkeep.
-- Replies "stored", "refused" or "full" for each.

local SEEN_FOR = 24 * 60 * 60
local CALL_LIFE = 30 -- seconds; go-redis has long given up by then

local used, limit = memory()
if outOfMemory() then used, limit = 1, 1 end
ignoreFullMemory()

local ordered = {}

local function needsOrder(line)
  local tenant = tenantOf(line)
  if ordered[tenant] == nil then
    ordered[tenant] = redis.call('HEXISTS', TENANT .. tenant .. ':rules', 'ordered') == 1
  end
  return ordered[tenant]
end

-- Returns the id of the task that has this mark already, if any. Otherwise the
-- mark is this task's, unless there is no room for the task.
local function mark(line, once, id, full)
  local key = TENANT .. tenantOf(line) .. ':seen:' .. once
  return (full or not redis.call('SET', key, id, 'NX', 'EX', SEEN_FOR)) and redis.call('GET', key)
end

local function front(line)
  local first = redis.call('ZRANGE', GROUP .. line, 0, 0, 'WITHSCORES')[2]
  return first and int(first - 1)
end

redis.call('LPUSH', OURS .. 'bell', 1)
redis.call('LTRIM', OURS .. 'bell', 0, 0)

-- go-redis sends a call again when its reply is lost. By then its tasks may have
-- been done and deleted, and only those with a mark would be known.
local token = args(1)
local callKey = token ~= '' and OURS .. 'call:' .. token
local earlier = callKey and redis.call('GET', callKey)
if earlier then return cjson.decode(earlier) end

local replies, stored = {}, false
for i = 1, tonumber(args(1)) do
  local id, line, msg, chain, place, room, once, claim, mirror, letter = args(10)
  local full = room ~= '0' and used >= limit * room / 100
  local marked = once ~= '' and mark(line, once, id, full)
  if full or marked then
    commands(false)
    replies[i] = marked == id and 'stored' or marked and 'refused' or 'full'
  elseif commands(true, claim == '1') == 0 and claim == '1' then
    replies[i] = 'refused'
  else
    store(id, line, msg, chain ~= '' and needsOrder(line) and chain or '', place == 'crowd', place == 'front' and front(line))
    if mirror ~= '' then drop(mirror, letter) end
    replies[i], stored = 'stored', true
  end
end
flush()
commands(true)
if callKey and stored then redis.call('SET', callKey, cjson.encode(replies), 'EX', CALL_LIFE) end
return replies
