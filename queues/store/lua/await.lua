-- Asks that the job's end be published. Returns its record, or false.

local raw = call('HGET', RECORDS, request.key)
local job = load(raw)
if job and (job[STATE] == 'queued' or job[STATE] == 'scheduled' or job[STATE] == 'running') then
  extra_of(job).awaited = true
  call('HSET', RECORDS, request.key, pack(job))
end
return raw
