-- Deletes dead letters from all four of their tenant's keys in one step, and
-- with the last one, takes the tenant off the shard's list.
--
-- Arguments: the tenant, then ids. Replies with the number deleted.

local ids, unreplayed, records, payloads, tenants = unpack(KEYS)

local deleted = redis.call('ZREM', ids, unpack(ARGV, 2))
redis.call('ZREM', unreplayed, unpack(ARGV, 2))
redis.call('HDEL', records, unpack(ARGV, 2))
redis.call('HDEL', payloads, unpack(ARGV, 2))
if redis.call('EXISTS', ids) == 0 then redis.call('SREM', tenants, ARGV[1]) end
return deleted
