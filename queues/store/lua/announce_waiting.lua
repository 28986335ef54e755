-- Has the feed's consumer join jobs that were put whole to the jobs that they wait for.

local records = fetch(RECORDS, request.keys)
for i, key in ipairs(request.keys) do
  local job = load(records[i])
  if job and (job[EXTRA] or NOTHING).waits then add_event(key, 'waiting', job) end
end

attach(DEPENDANTS_FEED, '')
flush()
return 1
