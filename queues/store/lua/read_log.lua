-- Returns {size, pages}: the log's pages from the one that holds `offset`.

local extra = (load(call('HGET', RECORDS, request.key)) or NOTHING)[EXTRA] or NOTHING
local size = extra.log_size or 0
local fields = {}
for page = math.floor(request.offset / LOG_PAGE), math.ceil(min(size, request.offset + request.bytes) / LOG_PAGE) - 1 do
  fields[#fields + 1] = log_page(request.key, page)
end
return {size, fetch(DETAILS, fields)}
