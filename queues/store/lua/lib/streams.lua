-- A stream is the index members that share a prefix: `<code><name>\0`, then a time and a key.

-- The names under a code, found by skipping from one stream to the next.
local function stream_names(code, after, limit)
  local names, upper = {}, '(' .. code .. '\255'
  local lower = after and '(' .. code .. after .. '\1' or '[' .. code
  while #names < limit do
    local member = call('ZRANGEBYLEX', INDEX, lower, upper, 'LIMIT', '0', '1')[1]
    if not member then break end
    local name = sub(member, 2, -(KEY_LENGTH + 9))
    names[#names + 1] = name
    lower = '(' .. code .. name .. '\1'
  end
  return names
end

-- Up to `limit` members with positions between `low` and `high`, which are left out.
local function walk(prefix, low, high, descending, limit)
  local lower, upper = '(' .. prefix .. low, '(' .. prefix .. high
  if descending then
    return call('ZREVRANGEBYLEX', INDEX, upper, lower, 'LIMIT', '0', whole(limit))
  end
  return call('ZRANGEBYLEX', INDEX, lower, upper, 'LIMIT', '0', whole(limit))
end

local function count_between(prefix, low, high)
  return call('ZLEXCOUNT', INDEX, '(' .. prefix .. low, '(' .. prefix .. high)
end
