-- A rate limit's exact sliding window. Each claim is an index member with its time and the
-- running totals before and after it.

local function rate_entry(member)
  return struct.unpack('>I7I7I7', member, 2)
end

local function claims_so_far()
  local last = call('ZREVRANGEBYLEX', INDEX, '(' .. RATE_LOG .. '\255', '[' .. RATE_LOG, 'LIMIT', '0', '1')[1]
  return last and select(3, rate_entry(last)) or 0
end

local function claims_within(period)
  call('ZREMRANGEBYLEX', INDEX, '[' .. RATE_LOG, '(' .. RATE_LOG .. stamps[max(now - period + 1, 0)])
  local first = first_with(RATE_LOG)
  return first and claims_so_far() - select(2, rate_entry(first)) or 0
end

local function log_claims(count)
  local before = claims_so_far()
  call('ZADD', INDEX, '0', RATE_LOG .. struct.pack('>I7I7I7', now, before, before + count))
end

local function next_rate_opening(rate, period)
  if claims_within(period) < tonumber(rate) then return math.huge end
  return rate_entry(first_with(RATE_LOG)) + period
end
