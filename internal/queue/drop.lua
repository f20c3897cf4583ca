-- Deletes tasks, each from its hash and its list in one step, and only if its
-- letter has not changed since the caller read it.
--
-- Arguments: pairs of id and letter. Replies with the number deleted.

ignoreFullMemory()
local dropped = 0
while at < #ARGV do dropped = dropped + drop(args(2)) end
return dropped
