-- Writes one registration, if it is still as the caller read it. The record,
-- the limit on active ones, the indexes and the rules that the queue obeys
-- change in one step.

local records, ids, active, ordering, rules = unpack(KEYS)
local id, before, after, isActive, needsOrder, rateField, rate, maxActive, version = unpack(ARGV)

local stored = redis.call('HGET', records, id) or ''
if stored == after then return 'saved' end -- by this call, sent again after a lost reply
if stored ~= before then return 'changed' end

-- Deactivating starts with a removal, which lets the script go on in a full Redis.
if isActive == '0' then
  redis.call('SREM', active, id)
elseif redis.call('SISMEMBER', active, id) == 0 then
  if redis.call('SCARD', active) >= tonumber(maxActive) then return 'too many' end
  redis.call('SADD', active, id)
end
redis.call('HSET', records, id, after)
redis.call('ZADD', ids, 0, id)

local function setRule(field, value)
  if value then redis.call('HSET', rules, field, value) else redis.call('HDEL', rules, field) end
end

redis.call(isActive == '1' and needsOrder == '1' and 'SADD' or 'SREM', ordering, id)
setRule('ordered', redis.call('EXISTS', ordering) == 1 and 1)
setRule(rateField, isActive == '1' and rate ~= '0' and rate)
setRule('version', version)
return 'saved'
