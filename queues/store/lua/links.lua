-- Returns, for each job, up to `limit` of the ids under NEEDS or FOLLOWERS, from the `skip`th on.

local found = {}
for i, key in ipairs(request.keys) do
  local prefix = request.code .. key
  found[i] = call('ZRANGEBYLEX', INDEX, '[' .. prefix, '(' .. prefix .. '\255', 'LIMIT', request.skip, request.limit)
  for j, member in ipairs(found[i]) do found[i][j] = sub(member, #prefix + 1) end
end
return found
