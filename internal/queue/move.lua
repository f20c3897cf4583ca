-- Goes in front of asynq's own scripts that move an active task to the retry
-- set or the archive, and whose keys and arguments it shares. Those move
-- whatever is active under the id. So one that is repeated after a lost reply,
-- or by a second recoverer, would take the task from its next worker in
-- mid-attempt. This lets through only a turn that has ended or lost its lease.

do
  local turn = redis.call('HGET', KEYS[1], 'turn')
  local lease = tonumber(redis.call('ZSCORE', KEYS[3], ARGV[1])) or 0
  if turn and string.sub(turn, -1) ~= '!' and lease > tonumber(redis.call('TIME')[1]) then
    return redis.error_reply('NOT FOUND')
  end
end
