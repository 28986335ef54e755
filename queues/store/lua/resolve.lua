-- Tells jobs of this queue about their dependencies: {key, the dependency's id, its state}.

local keys, loaded = {}, {}
for i, news in ipairs(request.news) do keys[i] = news[1] end
local records = fetch(RECORDS, keys)

for i, key in ipairs(keys) do
  local needed, state = request.news[i][2], request.news[i][3]
  local job = loaded[key] or load(records[i])
  local extra, need = job and job[EXTRA] or NOTHING, NEEDS .. key .. needed
  loaded[key] = job
  if extra.waits and state ~= 'success' then
    if call('ZSCORE', INDEX, need) then
      extra.blocked_by = needed
      save(key, job)
    end
  elseif extra.waits and call('ZREM', INDEX, need) == 1 then
    if extra.blocked_by == needed then extra.blocked_by = nil end
    if first_with(NEEDS .. key) then
      save(key, job)
    elseif job[STATE] == 'scheduled' then
      leave(key, job)
      extra.waits = nil
      enter_waiting(key, job, max(job[DUE_AT], now))
    else
      extra.waits = nil
      save(key, job)
    end
  end
end

flush()
return 1
