-- Notes that each pair's second job depends on its first, which is of this queue.
-- Returns the state of each first job, or 'gone'.

local keys, loaded, states = {}, {}, {}
for i, pair in ipairs(request.pairs) do keys[i] = pair[1] end
local records = fetch(RECORDS, keys)

for i, key in ipairs(keys) do
  local job = loaded[key] or load(records[i])
  local extra = job and job[EXTRA] or NOTHING
  loaded[key], states[i] = job, extra.former_state == 'success' and 'success' or job and job[STATE] or 'gone'
  if job and states[i] ~= 'success' then
    add_member(FOLLOWERS .. key .. request.pairs[i][2])
    if not extra.followed then
      extra_of(job).followed = true
      save(key, job)
    end
  end
end

if added_count > 0 then attach(DEPENDANTS_FEED, '') end
flush()
return states
