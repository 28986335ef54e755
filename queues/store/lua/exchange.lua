-- A worker's one call: logs, then outcomes, then upkeep, then the next claim.
-- Returns {summary, keys, records, payloads}; see queues.store.working.

local refused, finished_holders = {}, {}

-- Token 0 stands for whichever attempt is running.
local function is_attempt(job, token)
  return job and (token == 0 or (job[STARTED_AT] == token and job[HOLDER] == request.holder))
end

local function for_each_held(entries, handle)
  local keys = {}
  for i = 1, #entries do keys[i] = entries[i][1] end
  local records, loaded = fetch(RECORDS, keys), {}
  for i = 1, #keys do
    local key, token = keys[i], entries[i][2]
    local job = loaded[key] or load(records[i])
    loaded[key] = job
    local current = is_attempt(job, token)
    if current and job[STATE] == 'running' then
      handle(key, job, entries[i])
    elseif not current or token == 0 then
      refused[#refused + 1] = key
    end
    -- Otherwise this very attempt has ended already: the call is a replay.
  end
  if keys[1] then flush() end
end

for_each_held(request.reports, function(key, job, report)
  local extra = extra_of(job)
  append_log(key, extra, report[4], report[3])
  if report[5] >= 0 then extra.progress = report[5] end
  save(key, job)
end)

for_each_held(request.outcomes, function(key, job, outcome)
  finished_holders[job[HOLDER]] = true
  settle(key, job, outcome[3], outcome[4], outcome[5], outcome[6], outcome[7])
end)

local lease_end = whole(now + request.lease)
if request.lease > 0 then call('ZADD', LEASES, 'XX', lease_end, request.holder) end
local wake_at = min(reap_lost_holders() or math.huge, promote_due_jobs() or math.huge)

local paused_until = tonumber(call('HGET', CONTROL, 'paused_until')) or 0
local paused = paused_until > now
if paused then
  wake_at = min(wake_at, paused_until)
elseif request.room > 0 then
  if request.claims_once then reclaim() end
  if not claimed_keys[1] then claim(request.room, request.thread_room, request.loop_room) end
  load_claimed_payloads()
end

if claimed_keys[1] then
  call('ZADD', LEASES, lease_end, request.holder)
  finished_holders[request.holder] = nil
end
for holder in pairs(finished_holders) do
  if not held_by(holder, 1)[1] then call('ZREM', LEASES, holder) end
end
flush_figures(request.days_kept)

local more = not paused and first_with(RUN_ORDER) ~= nil
local wake_in = wake_at == math.huge and -1 or max(wake_at - now, 0)
return {pack({more, wake_in, refused, claimed_keys}), claimed_records, claimed_payloads}
