-- Lists the streams under `codes` that have members between the positions ARGV[4] and ARGV[5].
-- Returns {the code and name to go on after or false, {name, count, first member} ...}.

local low, high = ARGV[4], ARGV[5]

local reply, room, after = {false}, 500, request.after
for code in string.gmatch(request.codes, '.') do
  local is_named = code ~= RUN_ORDER and code ~= DUE_ORDER
  local names = is_named and stream_names(code, after, room) or {''}
  for _, name in ipairs(names) do
    local prefix = is_named and code .. name .. '\0' or code
    local first = walk(prefix, low, high, request.descending, 1)[1]
    if first then reply[#reply + 1] = {name, count_between(prefix, low, high), first} end
  end
  room, after = room - #names, nil
  if room == 0 then
    reply[1] = code .. names[#names]
    break
  end
end
return reply
