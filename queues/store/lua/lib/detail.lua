-- Reads all of one job but its log.

-- Returns {now, record, payload, result, notes, attempt numbers, attempt ends}, or false.
local function read_detail(key, with_whole_payload)
  local raw = call('HGET', RECORDS, key)
  if not raw then return false end

  local extra = (load(raw) or NOTHING)[EXTRA] or NOTHING
  local numbers, fields = {}, {}
  for number = max(1, (extra.ended or 0) - ATTEMPTS_KEPT + 1), extra.ended or 0 do
    numbers[#numbers + 1] = number
    fields[#fields + 1] = 'attempt:' .. key .. ':' .. number
  end
  local details = call('HMGET', DETAILS, 'result:' .. key, 'notes:' .. key)
  local payload = with_whole_payload and call('HGET', DETAILS, 'payload:' .. key)
  payload = payload or call('HGET', PAYLOADS, key)
  return {now, raw, payload, details[1], details[2], numbers, fetch(DETAILS, fields)}, extra
end
