-- Stores the runs of new jobs in the request. Returns false if the queue has to be registered
-- first, else {key, the key and queue of the job that stands in for it, ...} of those not added.

if not stored_format then return false end

local first_keys = {}
for i, run in ipairs(request) do first_keys[i] = run.keys[1] end
local existing, seen, not_added = fetch(RECORDS, first_keys), {}, {}

for i, run in ipairs(request) do
  local key = first_keys[i]
  -- A run is stored whole or not at all, so its first job tells whether this is a replay.
  local owner = (existing[i] or seen[key]) and key .. QUEUE or unique_owner(run.extra)
  if owner then
    not_added[#not_added + 1] = key
    not_added[#not_added + 1] = owner
  else
    seen[key] = true
    add_run(run)
  end
end

flush_added()
return not_added
