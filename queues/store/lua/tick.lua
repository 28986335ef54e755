-- Moves schedules on to their next ticks and adds their jobs, in one step. A tick counts only if
-- the schedule still stands where the caller saw it, so it makes one job however many try.
-- Without `due`, it is an operator's "run now". Returns when each ticks next, or for a "run now"
-- whose unique key is taken, the key and queue of the job that has it.

local RECENT = 5

local function is_busy(schedule)
  local last = schedule.recent and schedule.recent[1]
  local job = last and load(call('HGET', RECORDS, last))
  return job and is_unfinished(job[STATE])
end

local function add_job(schedule, run)
  if not add_run(run) then return end
  schedule.recent = {run.keys[1], unpack(schedule.recent or {}, 1, min(#(schedule.recent or {}), RECENT - 1))}
end

local next_ticks = {}
for i, tick in ipairs(request.ticks) do
  local schedule = load_schedule(tick.name)
  local owner = unique_owner(tick.run.extra)
  if schedule and not tick.due then
    if not owner then add_job(schedule, tick.run) end
    save_schedule(tick.name, schedule)
  elseif schedule and schedule.digest == tick.digest and not schedule.paused then
    if schedule.next_at == tick.due and tick.due <= now then
      if not owner and (tick.overlap or not is_busy(schedule)) then
        add_job(schedule, tick.run)
      else
        schedule.skipped = (schedule.skipped or 0) + 1
      end
      schedule.next_at = tick.next_at
      save_schedule(tick.name, schedule)
    end
  else
    schedule = nil
  end
  next_ticks[i] = not tick.due and owner or schedule and schedule.next_at or FOREVER
end

flush_added()
return next_ticks
