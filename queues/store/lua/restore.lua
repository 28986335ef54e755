-- Puts deleted jobs back where they were.

return change_each(function(key, job)
  if job[STATE] ~= 'deleted' then return nil end
  local extra = job[EXTRA]
  local state, changed_at = extra.former_state, extra.former_changed_at
  if is_unfinished(state) and unique_owner(extra) then return nil, 'duplicate' end
  leave(key, job)
  extra.former_state, extra.former_changed_at, extra.deleted_by = nil, nil, nil
  enter(key, job, state, changed_at)
  tell_origin(key, job)
  return 'restored'
end)
