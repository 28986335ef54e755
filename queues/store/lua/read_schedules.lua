-- Returns {when the schedules last changed, cursor, {name, schedule, ...}}: that of one name,
-- or a part of all, or none if they have not changed since `request.known`.

local changed_at = call('HGET', CONTROL, 'schedules_changed_at') or '0'
if request.name then
  local stored = call('HGET', SCHEDULES, request.name)
  return {changed_at, '0', stored and {request.name, stored} or {}}
end
if changed_at == request.known then return {changed_at, '0', {}} end
local found = call('HSCAN', SCHEDULES, request.cursor, 'COUNT', '500')
return {changed_at, found[1], found[2]}
