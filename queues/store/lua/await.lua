-- Asks that the job's end be published. Returns its record, or false.

local raw = call('HGET', RECORDS, request.key)
local job = load(raw)
if job and is_unfinished(job[STATE]) then
  extra_of(job).awaited = true
  call('HSET', RECORDS, request.key, pack(job))
end
return raw
