-- Removes jobs for good, with all that belongs to them. For retention, `request.state` names
-- the only state to touch, and the `request.keep` jobs that must remain in it.
-- Returns {the keys removed, {key, state} of those left alone}. Keys in neither were not
-- reached, because large jobs used up this call's share of time.

-- Redis frees about 10 MB in a millisecond.
local FIELD_BUDGET, BYTE_BUDGET = 5000, 16 * 2^20
local bytes = 0
local surplus = request.state and count_with(STATE_CODES[request.state]) - request.keep or math.huge

local function remove_details(key, extra)
  local result = 'result:' .. key
  local result_size = call('HSTRLEN', DETAILS, result)
  bytes = bytes + result_size + (extra.large or 0) + (extra.log_size or 0)
  if result_size > 0 then remove_detail(result) end
  remove_detail('notes:' .. key)
  if extra.waits then drop_needs(key) end
  if extra.large then remove_detail('payload:' .. key) end
  for number = max(1, (extra.ended or 0) - ATTEMPTS_KEPT + 1), extra.ended or 0 do
    remove_detail('attempt:' .. key .. ':' .. number)
  end
  for page = 0, math.ceil((extra.log_size or 0) / LOG_PAGE) - 1 do
    remove_detail(log_page(key, page))
  end
end

local records, purged, left = fetch(RECORDS, request.keys), {}, {}
for i, key in ipairs(request.keys) do
  if #details_removed > FIELD_BUDGET or bytes > BYTE_BUDGET then break end
  local job = load(records[i])
  local state = job and job[STATE] or 'gone'
  local wanted = state == (request.state or state) and state ~= 'running' and #purged < surplus
  if job and wanted and job[CHANGED_AT] < request.before then
    local extra = job[EXTRA] or NOTHING
    leave(key, job)
    remove_details(key, extra)
    if is_unfinished(state) then wind_up(key, extra, 'gone') end
    -- An OADA tree has its own retention, so only what an operator removes goes there too.
    local unlinks = extra.origin and (request.state or 'deleted') == 'deleted'
    if unlinks or (extra.followed and first_with(FOLLOWERS .. key)) then add_event(key, 'gone', job) end
    purged[#purged + 1] = key
  else
    left[#left + 1] = {key, state}
  end
end

flush()
call_sliced('HDEL', RECORDS, purged)
call_sliced('HDEL', PAYLOADS, purged)
if request.state and purged[1] then call('HINCRBY', CONTROL, 'expired_' .. request.state, #purged) end
return pack({purged, left})
