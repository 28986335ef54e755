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
  -- Whoever has no token has not timed the attempt either.
  local run_time = outcome[2] == 0 and now - job[STARTED_AT] or outcome[4]
  settle(key, job, outcome[3], run_time, outcome[5], outcome[6], outcome[7])
end)

local lease_end = whole(now + request.lease)
if request.lease > 0 then call('ZADD', LEASES, 'XX', lease_end, request.holder) end
local wake_at = min(reap_lost_holders() or math.huge, promote_due_jobs() or math.huge)

local flow = call('HMGET', CONTROL, 'paused_until', 'concurrency', 'rate', 'period')
local paused_until, concurrency, rate, period = tonumber(flow[1]) or 0, flow[2], flow[3], flow[4]
local allowance = paused_until > now and 0 or math.huge
if paused_until > now then wake_at = min(wake_at, paused_until) end
if concurrency then allowance = min(allowance, concurrency - count_with(STATE_CODES.running)) end
if rate then allowance = min(allowance, rate - claims_within(period)) end

if request.claims_once then reclaim() end
if not claimed_keys[1] and request.room > 0 and allowance > 0 then
  claim(min(request.room, allowance), request.thread_room, request.loop_room)
  allowance = allowance - #claimed_keys
  if rate and claimed_keys[1] then log_claims(#claimed_keys) end
end
load_claimed_payloads()

local waiting = next_to_run('1')[1] ~= nil
if waiting and rate and allowance <= 0 then wake_at = min(wake_at, next_rate_opening(rate, period)) end
-- Other workers may have gone to sleep at the limit, and this one may have no room.
if waiting and concurrency and allowance > 0 and (request.outcomes[1] or any_reaped) then
  announce('wake')
end

if claimed_keys[1] then
  call('ZADD', LEASES, lease_end, request.holder)
  finished_holders[request.holder] = nil
end
for holder in pairs(finished_holders) do
  if not held_by(holder, 1)[1] then call('ZREM', LEASES, holder) end
end
flush_figures(request.days_kept)

local more, limited = waiting and allowance > 0, (concurrency or rate) ~= false
local wake_in = wake_at == math.huge and -1 or max(wake_at - now, 0)
return {pack({more, limited, waiting and not more and paused_until <= now, wake_in, refused, claimed_keys}), claimed_records, claimed_payloads}
