-- Takes or keeps the roles that are free or the caller's already, and gives up those in
-- `request.resign`. Returns the roles that it holds. LEASES has `role holder` -> when it ends.

call('ZREMRANGEBYSCORE', LEASES, '0', whole(now))
for _, role in ipairs(request.resign) do call('ZREM', LEASES, role .. ' ' .. request.holder) end

local holders, held = {}, {}
for _, member in ipairs(call('ZRANGE', LEASES, '0', '-1')) do
  local role, holder = string.match(member, '^(%S+) (.+)$')
  holders[role] = holder
end

for _, role in ipairs(request.roles) do
  if (holders[role] or request.holder) == request.holder then
    call('ZADD', LEASES, whole(now + request.lease), role .. ' ' .. request.holder)
    held[#held + 1] = role
  end
end
return held
