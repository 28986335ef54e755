-- Sets jobs aside, whole, until they are restored or retention purges them.

return change_each(function(key, job)
  if job[STATE] == 'running' or job[STATE] == 'deleted' then return nil end
  leave(key, job)
  local extra = extra_of(job)
  extra.former_state, extra.former_changed_at, extra.deleted_by = job[STATE], job[CHANGED_AT], request.action
  enter(key, job, 'deleted')
  return 'deleted'
end)
