-- Adds new jobs. A run is a series of jobs that differ only in key and payload.

local new_payloads, new_payload_count = {}, 0

-- The job stays scheduled until these have succeeded. The feed's consumer tells them of it,
-- since they may be on other nodes.
local function wait_for(key, job, job_ids)
  for i = 1, #job_ids do add_member(NEEDS .. key .. job_ids[i]) end
  attach(DEPENDANTS_FEED, '')
  add_event(key, 'waiting', job)
end

-- Returns false if its key is taken. A run is stored whole or not at all, so its first job tells.
local function add_run(run)
  local due, keys, payloads = max(now + (run.delay or 0), run.run_at or 0), run.keys, run.payloads
  if call('HSETNX', PAYLOADS, keys[1], payloads[1]) == 0 then return false end
  local enqueued = due == now and 0 or now
  local job = {waiting_state(due, run.extra), run.task, run.priority or 0, enqueued, now, due, 0, '', 0, 0, run.extra}
  local record, by_task, in_order = pack_record(job), state_member('', job), further_members('', job)
  for i = 1, #keys do
    local key = keys[i]
    save_packed(key, record)
    add_member(by_task .. key)
    add_member(in_order .. key)
  end
  for i = 2, #keys do
    new_payload_count = new_payload_count + 2
    new_payloads[new_payload_count - 1], new_payloads[new_payload_count] = keys[i], payloads[i]
  end
  -- A job with any of these is in a run of its own.
  if run.whole_payload then set_detail('payload:' .. keys[1], run.whole_payload) end
  if run.needs then wait_for(keys[1], job, run.needs) end
  take_unique(keys[1], run.extra)
  note_arrival(job)
  return true
end

local function flush_added()
  call_sliced('HSET', PAYLOADS, new_payloads)
  flush()
end
