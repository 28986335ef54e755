-- Notes that a subscriber has dealt with the feed up to `request.seen`, and leases what follows
-- to the caller. Returns {cursor, entry id, packed events, ...}: just the cursor if there are none, and
-- false if another process has the lease.

local BYTES = 128 * 1024

local subscribers = load_subscribers()
local subscriber = subscribers[request.name]
if not subscriber then
  trim_feed(subscribers)
  return {''}
end
if subscriber.holder ~= request.holder and (subscriber.until_ or 0) > now then return false end

local acknowledges = request.seen and subscriber.holder == request.holder
if acknowledges then
  subscriber.cursor = request.seen
  trim_feed(subscribers)
end

local reply, size = {subscriber.cursor}, 0
while size < BYTES do
  local entries = call('XRANGE', FEED, '(' .. reply[1], '+', 'COUNT', '8')
  for _, entry in ipairs(entries) do
    reply[1], size = entry[1], size + #entry[2][2]
    reply[#reply + 1] = entry[1]
    reply[#reply + 1] = entry[2][2]
  end
  if #entries < 8 then break end
end

if reply[2] or subscriber.holder then
  subscriber.holder, subscriber.until_ = reply[2] and request.holder, reply[2] and now + request.lease
  save_subscribers(subscribers)
end
return reply
