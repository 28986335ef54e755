-- Asks that the job's end be published. Returns its detail, or false.

local job = load(call('HGET', RECORDS, request.key))
local goes_on = job and is_unfinished(job[STATE])
if goes_on then
  extra_of(job).awaited = true
  call('HSET', RECORDS, request.key, pack(job))
end
return (read_detail(request.key, not goes_on))
