-- Cancels the jobs that are not due yet. One that is due counts as queued, promoted or not.

return change_each(function(key, job)
  if job[STATE] ~= 'scheduled' or job[DUE_AT] <= now then return nil end
  leave(key, job)
  enter(key, job, 'cancelled')
  return 'cancelled'
end)
