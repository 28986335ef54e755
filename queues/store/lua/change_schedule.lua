-- Pauses, resumes or deletes a schedule. Returns 0 if there is none of that name.

local schedule = load_schedule(request.name)
if not schedule then return 0 end

if request.verb == 'delete' then
  if (schedule.declared_at or 0) >= request.undeclared_since then return 0 end
  call('HDEL', SCHEDULES, request.name)
else
  -- The ticks of a pause are not made up for.
  if request.verb == 'resume' and schedule.paused then schedule.next_at = request.next_at end
  schedule.paused = request.verb == 'pause' or nil
  save_schedule(request.name, schedule)
end
announce_schedules()
return 1
