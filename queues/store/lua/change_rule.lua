-- Replaces a notification's or report's state, and the parts that go with it, unless someone
-- else has done so first. The first eight bytes of a state are its version; an empty one removes it.

local RULES, PARTS, SUBSCRIPTION_VERSION = unpack(KEYS)
local name, version, state, channel = unpack(ARGV)
local written, dropped = cmsgpack.unpack(ARGV[5])

local stored = string.sub(redis.call('HGET', RULES, name) or '', 1, 8)
if stored == string.sub(state, 1, 8) then return 1 end -- a replay
if stored ~= version then return 0 end

if state == '' then redis.call('HDEL', RULES, name) else redis.call('HSET', RULES, name, state) end
for field, part in pairs(written) do redis.call('HSET', PARTS, field, part) end
for _, range in ipairs(dropped) do
  for number = range[2], range[3] - 1 do redis.call('HDEL', PARTS, range[1] .. number) end
end
if ARGV[6] == '1' then
  -- By the clock, so that it rises after a failover too.
  local time = redis.call('TIME')
  local latest = math.max(time[1] * 1e6 + time[2], (redis.call('GET', SUBSCRIPTION_VERSION) or 0) + 1)
  redis.call('SET', SUBSCRIPTION_VERSION, string.format('%.0f', latest))
end
if channel ~= '' then redis.call('PUBLISH', channel, 'rules ' .. name) end
return 1
