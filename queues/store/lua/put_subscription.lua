-- Stores a subscription, or removes it if it is empty, unless a later version is there.

local name, version, subscription = unpack(ARGV)
local stored = redis.call('HGET', KEYS[1], name)
if stored == subscription or (stored and (cjson.decode(stored).version or 0) > tonumber(version)) then
  return 0
end
if subscription == '' then return redis.call('HDEL', KEYS[1], name) end
return redis.call('HSET', KEYS[1], name, subscription)
