-- Stores new tasks. For each one, the check for room, the mark against a
-- repeat, the task, its place in its job's order and its effects are one step:
-- no producer's crash can leave a mark without a task, or a gap in the order.
--
-- Arguments: whether they are a crowd; a count; for each task, the values read
-- below and its effects; then the batch's upkeep. Replies "stored", "refused" or
-- "full" for each.

local SEEN_FOR = 24 * 60 * 60

local used, limit = memory()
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

-- On a Redis that hides its figures, this write is what fails when it is full.
redis.call('LPUSH', OURS .. 'bell', 1)
redis.call('LTRIM', OURS .. 'bell', 0, 0)

local replies, crowd = {}, args(1) == '1'
for i = 1, tonumber(args(1)) do
  local id, line, msg, chain, room, once, claim, mirror, letter = args(9)
  local full = used >= limit * room / 100
  local marked = once ~= '' and mark(line, once, id, full)
  if full or marked then
    commands(false)
    -- This very id is from this call, sent again after a lost reply.
    local resent = marked == id or full and redis.call('EXISTS', TASK .. id) == 1
    replies[i] = resent and 'stored' or marked and 'refused' or 'full'
  elseif commands(true, claim == '1') == 0 and claim == '1' then
    replies[i] = 'refused'
  else
    store(id, line, msg, chain ~= '' and needsOrder(line) and chain or '', crowd)
    if mirror ~= '' then drop(mirror, letter) end
    replies[i] = 'stored'
  end
end
flush()
commands(true)
return replies
