-- A job's log is a run of bytes, kept in pages so that adding to it never rewrites much.

local function log_page(key, number)
  return 'log:' .. key .. ':' .. number
end

-- `offset` is where the sender believes the log ends: bytes that are there already are skipped.
local function append_log(key, extra, text, offset)
  local size = extra.log_size or 0
  if offset >= 0 and offset < size then text = sub(text, size - offset + 1) end
  if text == '' or size >= JOB_LOG_LIMIT then return end
  local page = math.floor(size / LOG_PAGE)
  extra.log_size = size + #text
  if size % LOG_PAGE > 0 then text = (call('HGET', DETAILS, log_page(key, page)) or '') .. text end
  for first = 1, #text, LOG_PAGE do
    call('HSET', DETAILS, log_page(key, page), sub(text, first, first + LOG_PAGE - 1))
    page = page + 1
  end
end
