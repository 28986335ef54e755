-- Returns {detail, log, needs} for each key, or false for a job that is gone. It stops early once it
-- has read `request.bytes`.

local jobs, bytes = {}, 0
for i, key in ipairs(request.keys) do
  local detail, extra = read_detail(key, true)
  jobs[i] = false
  if detail then
    local pages = {}
    for page = 0, request.logs and math.ceil((extra.log_size or 0) / LOG_PAGE) - 1 or -1 do
      pages[page + 1] = call('HGET', DETAILS, log_page(key, page)) or ''
    end
    local needs = extra.waits and starting_with(NEEDS .. key, -1) or {}
    for n = 1, #needs do
      bytes, needs[n] = bytes + 1000, sub(needs[n], #NEEDS + KEY_LENGTH + 1)
    end
    jobs[i] = {detail, table.concat(pages), needs}
    bytes = bytes + #(detail[3] or '') + #(detail[4] or '') + #jobs[i][2]
    for _, ending in ipairs(detail[7]) do bytes = bytes + #(ending or '') end
    if bytes >= request.bytes then break end
  end
end
return jobs
