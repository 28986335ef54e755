-- Makes jobs what an OADA tree says that they are. An entry counts only if its job is still as
-- the bridge saw it (`was`, which is 0 for none), so a link becomes one job whoever tries.
-- Returns the keys of the entries that came too late.

local entries, keys, payloads, late = request.entries, {}, {}, {}
for i, entry in ipairs(entries) do keys[i] = entry.key end
local records = fetch(RECORDS, keys)

local function replace_payload(key, extra, entry)
  payloads[#payloads + 1] = key
  payloads[#payloads + 1] = entry.payload
  if extra.large then remove_detail('payload:' .. key) end
  extra.large = entry.whole_payload and #entry.whole_payload
  if entry.whole_payload then set_detail('payload:' .. key, entry.whole_payload) end
end

local function replace_log(key, extra, log)
  for page = 0, math.ceil((extra.log_size or 0) / LOG_PAGE) - 1 do
    call('HDEL', DETAILS, log_page(key, page))
  end
  extra.log_size = nil
  append_log(key, extra, log, -1)
  extra.origin.log_told = extra.log_size
end

local function put(entry, job, position)
  local key, state = entry.key, entry.state
  -- A microsecond apart, so that they run in the order of their links.
  local due = entry.due_at or now - #entries + position
  local former = job and job[STATE]
  if job then leave(key, job) else job = {state, entry.task, 0, 0, now, due, 0, '', 0, 0} end
  local extra = extra_of(job)
  if state == 'queued' and not is_unfinished(job[STATE]) then
    job[ENQUEUED_AT], job[DUE_AT] = enqueued_at(job), due
    extra.failures, extra.losses, extra.deferrals, extra.progress = nil, nil, nil, nil
  end
  extra.former_state, extra.former_changed_at, extra.deleted_by = nil, nil, nil
  extra.origin, job[TASK] = entry.origin, entry.task or job[TASK]
  if entry.payload then replace_payload(key, extra, entry) end
  if entry.log then replace_log(key, extra, entry.log) end
  if entry.attempts then
    job[ATTEMPTS], job[HOLDER] = max(entry.attempts, extra.ended or 0), entry.holder or ''
    job[STARTED_AT], job[RUN_TIME] = entry.started_at or now, entry.run_time or 0
  end
  if former then remove_detail('result:' .. key) end
  if entry.result then set_detail('result:' .. key, entry.result) end
  if state == 'success' then forget_error(extra) end
  if entry.error then record_end(key, job, 'failure', entry.error, entry.summary) end
  if entry.cancelled_by then
    add_note(key, 'cancelled', entry.cancelled_by, '', call('HGET', DETAILS, 'notes:' .. key))
  end
  if state ~= former and not (entry.ended_at or is_unfinished(state)) then
    tally(job[TASK], state, job[STARTED_AT] - job[DUE_AT], entry.run_time)
  end
  enter(key, job, state, state == former and job[CHANGED_AT] or entry.ended_at)
end

local done = {}
for i, entry in ipairs(entries) do
  local job = load(records[i])
  local is_held = job and job[STATE] == 'running' and not is_watched(job)
  if done[entry.key] or is_held or (job and job[CHANGED_AT] or 0) ~= (entry.was or 0) then
    late[#late + 1] = entry.key
  else
    done[entry.key] = true
    put(entry, job, i)
  end
end

call_sliced('HSET', PAYLOADS, payloads)
flush()
flush_figures(request.days_kept)
return late
