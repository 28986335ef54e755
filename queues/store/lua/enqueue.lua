-- Stores the runs of new jobs in the request. Returns false if the queue has to be registered
-- first, else {key, the key and queue of the job that stands in for it, ...} of those not added.

if not stored_format then return false end

local not_added = {}

for i = 1, #request do
  local run = request[i]
  run.whole_payload = run.argument and ARGV[3 + run.argument]
  local key, owner = run.keys[1], unique_owner(run.extra)
  if owner or not add_run(run) then
    -- A job that is there already, as after a lost reply, stands in for itself.
    not_added[#not_added + 1] = key
    not_added[#not_added + 1] = call('HEXISTS', PAYLOADS, key) == 1 and key .. QUEUE or owner
  end
end

flush_added()
return not_added
