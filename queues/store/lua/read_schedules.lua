-- Returns {when the schedules last changed, cursor, {name, schedule, ...}}: those of some names,
-- or a part of all, or none if they have not changed since `request.known`.

local changed_at = call('HGET', CONTROL, 'schedules_changed_at') or '0'
if request.names then
  local found = {}
  for _, name in ipairs(request.names) do
    local stored = call('HGET', SCHEDULES, name)
    if stored then found[#found + 1], found[#found + 2] = name, stored end
  end
  return {changed_at, '0', found}
end
if changed_at == request.known then return {changed_at, '0', {}} end
local found = call('HSCAN', SCHEDULES, request.cursor, 'COUNT', '500')
return {changed_at, found[1], found[2]}
