-- Checks the chains whose time has come. A head that someone has deleted or
-- archived by hand would hold back its job for ever, so it is given up, in the
-- same step that lets the next task go.
--
-- Replies with the names of the chains that lost a task.

ignoreFullMemory()
local mended = {}
for _, name in ipairs(redis.call('ZRANGEBYSCORE', OURS .. 'chains', '-inf', NOW, 'LIMIT', 0, args(1))) do
  redis.call('ZADD', OURS .. 'chains', int(now + CHAIN_PATIENCE), name)
  local head = redis.call('LINDEX', TENANT .. name, 0)
  if not head then redis.call('ZREM', OURS .. 'chains', name) end
  while head and (redis.call('HGET', TASK .. head, 'state') or 'archived') == 'archived' do
    unchain(head, name)
    mended[#mended + 1] = name
    head = redis.call('LINDEX', TENANT .. name, 0)
  end
end
flush()
return mended
