-- Returns {now, counts by state, when the longest waiting job became due, next due, control,
-- when the oldest event that a subscriber has yet to see happened}.

local counts = {}
for i, state in ipairs(request.states) do counts[i] = count_with(STATE_CODES[state]) end

-- Each priority has its own oldest job.
local oldest, member = false, next_to_run('1')[1]
while member do
  local due = instant_at(member, 3)
  oldest = min(oldest or due, due)
  local later_ranks = '(' .. sub(member, 1, 2) .. '\255'
  member = call('ZRANGEBYLEX', INDEX, later_ranks, '(' .. RUN_ORDER .. '\254', 'LIMIT', '0', '1')[1]
end

local unseen = call('XRANGE', FEED, '-', '+', 'COUNT', '1')[1]
return {now, counts, oldest, next_due() or false, call('HGETALL', CONTROL), unseen and unseen[2][1] or false}
