-- Creates or replaces a schedule. Returns 0 if the name belongs to one that is declared in code.

local schedule = load_schedule(request.name) or {}
if (schedule.declared_at or 0) > now - request.undeclared_after then return 0 end
if schedule.digest ~= request.digest then
  redefine(schedule, request)
  schedule.declared_at, schedule.versions = nil, nil
  save_schedule(request.name, schedule)
  announce_schedules()
end
return 1
