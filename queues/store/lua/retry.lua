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
  if not (ended or moves) then return nil end
  leave(key, job)
  local extra = extra_of(job)
  if ended then extra.failures, extra.losses, extra.deferrals, extra.progress = nil, nil, nil, nil end
  if request.payload then replace_payload(key, extra) end
  enter_waiting(key, job, due)
  return request.payload and 'edited' or due > now and 'rescheduled' or ended and 'retried' or 'ran now'
end)
