-- Moves jobs between states. Call leave, change the record, call enter; flush writes it all
-- in a few commands. A job may move only once between two flushes.

local NOTHING = {}
local unpack_limit = cmsgpack.unpack_limit

-- Returns nil for a record that is missing or unreadable.
local function load(raw)
  if not raw then return nil end
  -- Skipping the array's header lets Lua size the table once, which halves the cost.
  local job = {select(3, pcall(unpack_limit, raw, EXTRA, 1))}
  if STATE_CODES[job[STATE]] and job[RUN_TIME] then return job end
end

-- The rarely used fields, for writing. To read, use `job[EXTRA] or NOTHING`.
local function extra_of(job)
  local extra = job[EXTRA] or {}
  job[EXTRA] = extra
  return extra
end

local added, removed, saved = {}, {}, {}
local added_count, removed_count, saved_count = 0, 0, 0
local details_set, details_removed = {}, {}
local uniques_released, feed_events = {}, {}
local any_queued, soonest_due = false, nil

local function enqueued_at(job)
  return job[ENQUEUED_AT] > 0 and job[ENQUEUED_AT] or job[DUE_AT]
end

-- Each member is joined in one expression, since Lua hashes every string that it makes.
local function state_member(key, job)
  local state = job[STATE]
  local name = state == 'running' and job[HOLDER] or state == 'deleted' and job[EXTRA].deleted_by or job[TASK]
  return STATE_CODES[state] .. name .. '\0' .. stamps[job[CHANGED_AT]] .. key
end

-- The index members that a job has besides that of its state: none, one or two.
local function further_members(key, job)
  local state = job[STATE]
  if state == 'queued' then
    local origin = job[EXTRA] and job[EXTRA].origin
    local rank = string.char(origin and origin.watched and 254 or TOP_PRIORITY - job[PRIORITY])
    return RUN_ORDER .. rank .. stamps[job[DUE_AT]] .. stamps[enqueued_at(job)] .. key
  elseif state == 'scheduled' then
    local due = (job[EXTRA] or NOTHING).waits and FOREVER or job[DUE_AT]
    return DUE_ORDER .. stamps[due] .. stamps[enqueued_at(job)] .. key
  elseif state == 'failure' then
    local extra, since = job[EXTRA], '\0' .. stamps[job[CHANGED_AT]] .. key
    return BY_GROUP .. extra.fingerprint .. since, extra.kind and BY_KIND .. extra.kind .. since
  end
end

local function remove_member(member)
  removed_count = removed_count + 1
  removed[removed_count] = member
end

local function add_member(member)
  added_count = added_count + 2
  added[added_count - 1], added[added_count] = '0', member
end

local function pack_record(job)
  -- An empty table would be packed as an array.
  if job[EXTRA] and not next(job[EXTRA]) then job[EXTRA] = nil end
  return pack(job)
end

local function save_packed(key, record)
  saved_count = saved_count + 2
  saved[saved_count - 1], saved[saved_count] = key, record
  return record
end

local function save(key, job)
  return save_packed(key, pack_record(job))
end

local function set_detail(field, value)
  details_set[#details_set + 1] = field
  details_set[#details_set + 1] = value
end

local function remove_detail(field)
  details_removed[#details_removed + 1] = field
end

local function leave(key, job)
  remove_member(state_member(key, job))
  local second, third = further_members(key, job)
  if second then remove_member(second) end
  if third then remove_member(third) end
end

-- Notes what idle workers will have to be told.
local function note_arrival(job)
  if job[STATE] == 'queued' then
    any_queued = true
  elseif job[STATE] == 'scheduled' and not (job[EXTRA] or NOTHING).waits then
    soonest_due = min(soonest_due or job[DUE_AT], job[DUE_AT])
  end
end

local function is_unfinished(state)
  return state == 'queued' or state == 'running' or state == 'scheduled'
end

local function add_event(key, event, job)
  feed_events[#feed_events + 1] = {key, event, job}
end

local function is_watched(job)
  local origin = (job[EXTRA] or NOTHING).origin
  return origin and origin.watched
end

-- Has the bridge carry an operator's change to the OADA tree that the job came from.
local function tell_origin(key, job)
  local origin = (job[EXTRA] or NOTHING).origin
  if not origin then return end
  if is_unfinished(job[STATE]) then origin.retries, origin.skipped_at = (origin.retries or 0) + 1, nil end
  save(key, job)
  add_event(key, 'changed', job)
end

-- Returns the key and queue of the unfinished job that has this unique key, as one string.
local function unique_owner(extra)
  return extra and extra.unique and call('HGET', UNIQUES, extra.unique)
end

local function take_unique(key, extra)
  if extra and extra.unique then call('HSET', UNIQUES, extra.unique, key .. QUEUE) end
end

-- What a job with extras has to do when it stops being unfinished, or is purged.
local function wind_up(key, extra, event)
  uniques_released[#uniques_released + 1] = extra.unique
  if extra.awaited then
    extra.awaited = nil
    redis.pcall('PUBLISH', CHANNEL .. ':' .. key, event)
  end
end

-- With `at`, the job returns to a state that it was in before, which is no news for the feed.
local function enter(key, job, state, at)
  local extra = job[EXTRA]
  if extra and is_unfinished(state) ~= is_unfinished(job[STATE]) then
    if is_unfinished(state) then take_unique(key, extra) else wind_up(key, extra, state) end
  end
  if (feed_states or extra) and not at and not is_unfinished(state) then
    local subscribed = feed_states and string.find(feed_states, STATE_CODES[state], 1, true)
    if subscribed or (extra and extra.followed) then add_event(key, state, job) end
  end
  job[STATE], job[CHANGED_AT] = state, at or now
  add_member(state_member(key, job))
  local second, third = further_members(key, job)
  if second then
    add_member(second)
    note_arrival(job)
  end
  if third then add_member(third) end
  return save(key, job)
end

local function drop_needs(key)
  call('ZREMRANGEBYLEX', INDEX, '[' .. NEEDS .. key, '(' .. NEEDS .. key .. '\255')
end

local function waiting_state(due, extra)
  return (due > now or (extra and extra.waits)) and 'scheduled' or 'queued'
end

local function enter_waiting(key, job, due)
  job[ENQUEUED_AT], job[DUE_AT] = enqueued_at(job), due
  return enter(key, job, waiting_state(due, job[EXTRA]))
end

local function next_due()
  local member = first_with(DUE_ORDER)
  local due = member and instant_at(member, 2)
  return due ~= FOREVER and due or nil
end

local function flush()
  call_sliced('ZREM', INDEX, removed)
  -- A worker sleeps only when it has seen the queue empty, and only until the next due job.
  if (any_queued and not next_to_run('1')[1]) or (soonest_due and soonest_due < (next_due() or math.huge)) then
    announce('wake')
  end
  call_sliced('ZADD', INDEX, added)
  call_sliced('HSET', RECORDS, saved)
  call_sliced('HDEL', DETAILS, details_removed)
  call_sliced('HSET', DETAILS, details_set)
  if uniques_released[1] then
    call_sliced('HDEL', UNIQUES, uniques_released)
    uniques_released = {}
  end
  if feed_events[1] then
    call('XADD', FEED, '*', whole(now), pack(feed_events))
    announce('feed', DUTIES)
    feed_events = {}
  end
  added, removed, saved, details_set, details_removed = {}, {}, {}, {}, {}
  added_count, removed_count, saved_count = 0, 0, 0
  any_queued, soonest_due = false, nil
end
