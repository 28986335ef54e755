-- Makes failed, cancelled and scheduled jobs due at the given time, with a new payload if there
-- is one. Jobs that had ended get their retries and deliveries afresh.

local due = max(now + request.delay, request.run_at)

local function replace_payload(key, extra)
  call('HSET', PAYLOADS, key, request.payload)
  extra.large = request.whole_payload and #request.whole_payload
  if request.whole_payload then
    set_detail('payload:' .. key, request.whole_payload)
  else
    remove_detail('payload:' .. key)
  end
end

return change_each(function(key, job)
  local state = job[STATE]
  local ended = state == 'failure' or state == 'cancelled'
  local moves = state == 'scheduled' or (state == 'queued' and (due > now or request.payload))
  -- An OADA tree knows no delay, so those who run a watched job would not wait.
  if not (ended or moves) or (due > now and is_watched(job)) then return nil end
  local extra = extra_of(job)
  if ended and unique_owner(extra) then return nil, 'duplicate' end
  local skips = extra.waits and not ended and request.skip_dependencies
  if extra.waits and not (ended or skips or request.payload or due > now) then return nil end
  leave(key, job)
  if skips then
    extra.waits, extra.blocked_by = nil, nil
    drop_needs(key)
  end
  if ended then extra.failures, extra.losses, extra.deferrals, extra.progress = nil, nil, nil, nil end
  if request.payload then replace_payload(key, extra) end
  if request.payload and extra.origin then extra.origin.edited = true end
  enter_waiting(key, job, due)
  tell_origin(key, job)
  return request.payload and 'edited' or due > now and 'rescheduled' or ended and 'retried' or 'ran now'
end)
