-- Lists the streams under `code` that have members between the positions ARGV[4] and ARGV[5].
-- Returns {the name to go on after or false, {name, count, first member} ...}.

local low, high = ARGV[4], ARGV[5]
local LIMIT = 500

local names = request.named and stream_names(request.code, request.after, LIMIT) or {''}
local reply = {names[LIMIT] or false}
for _, name in ipairs(names) do
  local prefix = request.named and request.code .. name .. '\0' or request.code
  local first = walk(prefix, low, high, request.descending, 1)[1]
  if first then reply[#reply + 1] = {name, count_between(prefix, low, high), first} end
end
return reply
