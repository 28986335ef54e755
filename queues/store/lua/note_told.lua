-- Notes what an OADA tree has been told. Each entry is {key, fields of the job's origin}, and
-- `false` removes a field.

local keys = {}
for i, entry in ipairs(request) do keys[i] = entry[1] end
local records = fetch(RECORDS, keys)

for i, key in ipairs(keys) do
  local job = load(records[i])
  local origin = job and (job[EXTRA] or NOTHING).origin
  if origin then
    for name, value in pairs(request[i][2]) do origin[name] = value or nil end
    save(key, job)
  end
end

flush()
return 1
