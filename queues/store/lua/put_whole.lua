-- Stores jobs that were made elsewhere, with their own times. A job whose key or unique key
-- is taken is skipped, which also makes a replay harmless. Returns how many jobs were stored.

local keys = {}
for i, entry in ipairs(request) do keys[i] = entry.key end
local existing, payloads, stored = fetch(RECORDS, keys), {}, {}

for i, entry in ipairs(request) do
  local key, job = entry.key, entry.record
  local is_open = is_unfinished(job[STATE])
  if not (existing[i] or stored[key] or (is_open and unique_owner(job[EXTRA]))) then
    stored[key] = true
    if is_open then take_unique(key, job[EXTRA]) end
    for _, needed in ipairs(entry.needs or NOTHING) do add_member(NEEDS .. key .. needed) end
    payloads[#payloads + 1] = key
    payloads[#payloads + 1] = entry.payload
    if entry.whole_payload then set_detail('payload:' .. key, entry.whole_payload) end
    if entry.result then set_detail('result:' .. key, entry.result) end
    if entry.notes then set_detail('notes:' .. key, pack(entry.notes)) end
    for _, ending in ipairs(entry.ends or NOTHING) do
      set_detail('attempt:' .. key .. ':' .. ending[1], pack(ending[2]))
    end
    if entry.log then append_log(key, extra_of(job), entry.log, -1) end
    if job[ENQUEUED_AT] == job[DUE_AT] then job[ENQUEUED_AT] = 0 end
    enter(key, job, job[STATE], job[CHANGED_AT])
  end
end

call_sliced('HSET', PAYLOADS, payloads)
flush()
return #payloads / 2
