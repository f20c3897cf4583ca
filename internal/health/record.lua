-- Adds one worker's tallies to endpoints' health. Each endpoint changes between
-- working and failing in one step, so only one worker is told of the change.
--
-- Keys: the shard's failing endpoints, then for each endpoint its tenant's rules
-- and its own hash. Arguments: the time in ms, then five for each endpoint.
-- Replies for each with the change, its start of failing and its dead letters.

local failing, now = KEYS[1], ARGV[1]
local hour = math.floor(now / 3600000)

local function count(key, kind, n)
  if n == 0 or redis.call('HINCRBY', key, kind .. hour, n) > n then return end
  for _, field in ipairs(redis.call('HKEYS', key)) do -- a new hour pushes out old ones
    if tonumber(string.match(field, ':(%d+)$') or hour) < hour - 24 then redis.call('HDEL', key, field) end
  end
end

local reply = {}
for i = 1, (#KEYS - 1) / 2 do
  local rules, key = KEYS[2 * i], KEYS[2 * i + 1]
  local name, successes, failures, dead, lastError = unpack(ARGV, 5 * i - 3, 5 * i + 1)
  local change, since, letters = '', '0', 0
  if redis.call('EXISTS', rules) == 1 then -- or else the tenant has just been purged
    count(key, 'successes:', tonumber(successes))
    count(key, 'failures:', tonumber(failures))
    if successes ~= '0' then
      redis.call('HSET', key, 'last_success', now)
      if redis.call('ZREM', failing, name) == 1 then
        redis.call('HDEL', key, 'failing_since', 'last_error', 'dead_letters')
        change = 'recovered'
      end
    else
      if redis.call('ZADD', failing, 'NX', now, name) == 1 then
        redis.call('HSET', key, 'failing_since', now)
        change = 'failing'
      end
      redis.call('HSET', key, 'last_error', lastError)
      since, letters = redis.call('HGET', key, 'failing_since') or now, redis.call('HINCRBY', key, 'dead_letters', dead)
    end
  end
  reply[3 * i - 2], reply[3 * i - 1], reply[3 * i] = change, since, tostring(letters)
end
return reply
