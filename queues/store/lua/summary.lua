-- Returns the fields of `_Reading` in summaries.py, packed. A page runs this for every queue, so
-- it asks for nothing that the counts rule out.

local counts, has_jobs = {}, call('EXISTS', INDEX) == 1
for state, code in pairs(STATE_CODES) do counts[state] = has_jobs and count_with(code) or 0 end

-- Each priority has its own oldest job.
local oldest, member = false, counts.queued > 0 and next_to_run('1')[1]
while member do
  local due = instant_at(member, 3)
  oldest = min(oldest or due, due)
  local later_ranks = '(' .. sub(member, 1, 2) .. '\255'
  member = call('ZRANGEBYLEX', INDEX, later_ranks, '(' .. RUN_ORDER .. '\254', 'LIMIT', '0', '1')[1]
end

local unseen = call('XRANGE', FEED, '-', '+', 'COUNT', '1')[1]
local reading = {
  now = now,
  counts = counts,
  is_registered = stored_format and true,
  oldest = oldest or nil,
  next_due = counts.scheduled > 0 and next_due() or nil,
  feed_since = unseen and tonumber(unseen[2][1]),
}

local fields = call('HGETALL', CONTROL)
for i = 1, #fields, 2 do
  local name, value = fields[i], fields[i + 1]
  reading[name] = name == 'pause' and value or tonumber(value)
end
return pack(reading)
