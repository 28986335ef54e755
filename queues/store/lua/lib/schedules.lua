-- A schedule is a table in SCHEDULES. Python alone reads its `spec`, and computes its ticks.

local function load_schedule(name)
  local stored = call('HGET', SCHEDULES, name)
  return stored and cmsgpack.unpack(stored)
end

local function save_schedule(name, schedule)
  call('HSET', SCHEDULES, name, pack(schedule))
end

local function redefine(schedule, definition)
  -- A change that leaves the timing alone must not lose a tick that is due.
  if schedule.timing ~= definition.timing then schedule.next_at = definition.next_at end
  schedule.spec, schedule.digest, schedule.timing = definition.spec, definition.digest, definition.timing
end

-- Makes the schedulers read the queue's schedules again.
local function announce_schedules()
  call('HSET', CONTROL, 'schedules_changed_at', whole(now))
  announce('schedules', DUTIES)
end
