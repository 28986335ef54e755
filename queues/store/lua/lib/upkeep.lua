-- What time alone changes. Whoever claims does this first, so it needs no process of its own.

local UPKEEP_BATCH = 500

local function held_by(holder, limit)
  return starting_with(STATE_CODES.running .. holder .. '\0', limit)
end

-- Calls `handle(key, job, member)` for each index member. A job whose record cannot be read is
-- filed as a failure instead, so that it does not stand in the way of the others.
local function for_each_job(members, handle)
  local keys = keys_of(members)
  local records = fetch(RECORDS, keys)
  for i = 1, #keys do
    local job = load(records[i])
    if not job then
      remove_member(members[i])
      local extra = {error_line = UNREADABLE_LINE, fingerprint = UNREADABLE_FINGERPRINT}
      enter(keys[i], {'failure', UNREADABLE, 0, now, now, now, 0, '', 0, 0, extra}, 'failure')
    elseif handle(keys[i], job, members[i]) then
      return
    end
  end
end

local any_reaped = false

-- Returns when the next lease ends.
local function reap_lost_holders()
  local budget = UPKEEP_BATCH
  while true do
    local soonest = call('ZRANGE', LEASES, '0', '0', 'WITHSCORES')
    local holder, expiry = soonest[1], tonumber(soonest[2])
    if not holder or expiry > now or budget <= 0 then return expiry end
    local members = held_by(holder, budget)
    if #members < budget then call('ZREM', LEASES, holder) end
    for_each_job(members, function(key, job) settle(key, job, 'lost') end)
    flush()
    budget, any_reaped = budget - #members - 10, true
  end
end

-- Returns when the next scheduled job is due.
local function promote_due_jobs()
  local due = next_due()
  if not due or due > now then return due end
  local members = call(
    'ZRANGEBYLEX', INDEX, '[' .. DUE_ORDER, '(' .. DUE_ORDER .. stamps[now + 1], 'LIMIT', '0', whole(UPKEEP_BATCH)
  )
  for_each_job(members, function(key, job)
    leave(key, job)
    enter(key, job, 'queued')
  end)
  flush()
  return next_due()
end
