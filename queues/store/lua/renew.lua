-- Extends the leases that these holders still have. Returns how many there were.

local renewed = 0
for _, holder in ipairs(request.holders) do
  if call('ZSCORE', LEASES, holder) then
    call('ZADD', LEASES, whole(now + request.lease), holder)
    renewed = renewed + 1
  end
end
return renewed
