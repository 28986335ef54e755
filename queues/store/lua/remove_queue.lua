-- Takes an empty queue off the lists, with its pause, limits and figures. Returns false if it did,
-- or else what the queue still has.
--
-- Its name stays in the registry, which is on another node and so cannot change in the same step.
-- A job that arrives at any moment is therefore found by workers, and lists the queue again.

if call('EXISTS', RECORDS) == 1 then return 'jobs' end
if call('EXISTS', SCHEDULES) == 1 then return 'recurring schedules' end

call('HDEL', CONTROL, 'format', 'pause', 'paused_until', 'paused_at', 'concurrency', 'rate', 'period')
for state in pairs(STATE_CODES) do call('HDEL', CONTROL, 'expired_' .. state) end
call('DEL', INDEX, TALLY, FIGURES)
return false
