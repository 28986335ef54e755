-- The frame of an operator's change to some jobs.

local NOTES_KEPT = 50

local function add_note(key, verb, actor, action, stored)
  local notes = stored and cmsgpack.unpack(stored) or {}
  if #notes >= NOTES_KEPT then table.remove(notes, 1) end
  notes[#notes + 1] = {now, verb, actor, action}
  set_detail('notes:' .. key, pack(notes))
end

-- Calls `change(key, job)` for each job, unless it changed state at or after `request.before`.
-- `change` returns a verb if it acted, else nil and maybe why not.
-- Returns {the keys acted on, {key, state} of the others}.
local function change_each(change)
  local keys, note_fields = request.keys, {}
  for i = 1, #keys do note_fields[i] = 'notes:' .. keys[i] end
  local records, notes = fetch(RECORDS, keys), fetch(DETAILS, note_fields)
  -- A replay finds its own note, and reports the job as changed without changing it again.
  local own_note = pack(request.action)
  local changed, unchanged = {}, {}
  for i, key in ipairs(keys) do
    local job = load(records[i])
    local acted = notes[i] and string.find(notes[i], own_note, 1, true)
    local why_not
    if job and not acted and job[CHANGED_AT] < request.before then
      acted, why_not = change(key, job)
      if acted then add_note(key, acted, request.actor, request.action, notes[i]) end
    end
    if acted then
      changed[#changed + 1] = key
    else
      unchanged[#unchanged + 1] = {key, why_not or job and job[STATE] or 'gone'}
    end
  end
  flush()
  return pack({changed, unchanged})
end
