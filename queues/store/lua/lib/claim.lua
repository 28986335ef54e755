-- Takes jobs from the head of the queue, as far as the caller has room for them.

local CLAIM_BYTES = 1024 * 1024

local claimed_keys, claimed_records, claimed_payloads = {}, {}, {}

local function whole_payload(key, payload)
  if payload and string.byte(payload) == PREVIEW_BYTE then
    payload = call('HGET', DETAILS, 'payload:' .. key)
  end
  return payload or ''
end

-- A worker has two kinds of room: threads, and places on its event loop for `loop_tasks`.
local function claim(room, thread_room, loop_room)
  local on_loop = setmetatable({}, {
    __index = function(known, task)
      known[task] = string.find(request.loop_tasks, ' ' .. task .. ' ', 1, true) ~= nil
      return known[task]
    end,
  })
  local count, bytes, full, last_taken = 0, 0, false, nil

  local function take(key, job, member)
    local extra = job[EXTRA]
    if on_loop[job[TASK]] and not (extra and extra.alone) then
      loop_room = loop_room - 1
      full = loop_room < 0
    else
      thread_room = thread_room - 1
      full = thread_room < 0
    end
    if full then return true end
    remove_member(state_member(key, job))
    last_taken = member
    job[ATTEMPTS], job[HOLDER], job[STARTED_AT], job[RUN_TIME] = job[ATTEMPTS] + 1, request.holder, now, 0
    if extra then extra.progress = nil end
    count = count + 1
    claimed_keys[count], claimed_records[count] = key, enter(key, job, 'running')
    if extra and extra.large then
      bytes = bytes + extra.large
      full = bytes >= CLAIM_BYTES
      return full
    end
  end

  -- The first look is small when one kind of room is, since it may be what the head job needs.
  local look = (thread_room > 0 and loop_room > 0) and min(thread_room, loop_room) + 1 or 8
  while count < room and not full do
    look = min(look, room - count)
    local members = next_to_run(look)
    for_each_job(members, take)
    -- They are the head of the run order, so they leave it in one cut.
    if last_taken then call('ZREMRANGEBYLEX', INDEX, '[' .. RUN_ORDER, '[' .. last_taken) end
    flush()
    if #members < look then break end
    look = 1000
  end
end

-- For a holder that claims only once: a replay gets the same jobs again.
local function reclaim()
  for_each_job(held_by(request.holder, 1000), function(key, job)
    claimed_keys[#claimed_keys + 1], claimed_records[#claimed_keys + 1] = key, pack(job)
  end)
end

local function load_claimed_payloads()
  claimed_payloads = fetch(PAYLOADS, claimed_keys)
  for i = 1, #claimed_keys do
    claimed_payloads[i] = whole_payload(claimed_keys[i], claimed_payloads[i])
  end
end
