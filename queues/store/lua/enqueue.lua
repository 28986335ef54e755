-- Stores new jobs. Each run in the request is a series of jobs that differ only in payload.
-- Returns the time, or false if the queue has to be registered first.

if not stored_format then return false end

local first_keys = {}
for i, run in ipairs(request) do first_keys[i] = run.keys[1] end
local existing = fetch(RECORDS, first_keys)
local payloads, payload_count = {}, 0

for i, run in ipairs(request) do
  -- A run is stored whole or not at all, so its first job tells whether this is a replay.
  if not existing[i] then
    local due = max(now + (run.delay or 0), run.run_at or 0)
    local enqueued = due == now and 0 or now
    local job = {waiting_state(due), run.task, run.priority or 0, enqueued, now, due, 0, '', 0, 0, run.extra}
    local record, by_task, in_order = pack_record(job), index_prefixes(job)
    local keys, run_payloads = run.keys, run.payloads
    for j = 1, #keys do
      local key = keys[j]
      save_packed(key, record)
      add_member(by_task .. key)
      add_member(in_order .. key)
      payload_count = payload_count + 2
      payloads[payload_count - 1], payloads[payload_count] = key, run_payloads[j]
    end
    if run.whole_payload then set_detail('payload:' .. keys[1], run.whole_payload) end
    note_arrival(job)
  end
end

call_sliced('HSET', PAYLOADS, payloads)
flush()
return now
