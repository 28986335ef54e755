-- A worker confirms the schedules in its code. During a rolling deploy two versions are declared
-- by turns, and the one that appeared later holds for as long as any worker declares it.

local changed = false
for _, definition in ipairs(request.definitions) do
  local schedule = load_schedule(definition.name) or {}
  local versions = schedule.versions or {}
  for digest, version in pairs(versions) do
    if version.last < now - request.undeclared_after then versions[digest] = nil end
  end
  local current, own = versions[schedule.digest or ''], versions[definition.digest] or {first = now}
  own.last, versions[definition.digest], schedule.versions = now, own, versions
  if schedule.digest ~= definition.digest and (not current or own.first > current.first) then
    redefine(schedule, definition)
    changed = true
  end
  if schedule.digest == definition.digest then schedule.declared_at = now end
  save_schedule(definition.name, schedule)
end

if changed then announce_schedules() end
return 1
