-- Cancels waiting jobs. A running job stays running until its worker has stopped it, so that
-- a retry cannot overlap it.

local any_running = false
local reply = change_each(function(key, job)
  local state = job[STATE]
  if state == 'queued' or state == 'scheduled' or (state == 'running' and is_watched(job)) then
    leave(key, job)
    enter(key, job, 'cancelled')
    return 'cancelled'
  elseif state == 'running' and not (job[EXTRA] or NOTHING).cancelling then
    extra_of(job).cancelling = true
    save(key, job)
    any_running = true
    return 'cancelled'
  end
end)
if any_running then announce('cancel') end
return reply
