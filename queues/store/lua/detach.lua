-- Removes a subscriber from the feed, unless a later version of its subscription has attached it.

local subscribers = load_subscribers()
local subscriber = subscribers[request.name]
if not subscriber or (subscriber.version or 0) > request.version then return 0 end
subscribers[request.name] = nil
save_subscribers(subscribers)
trim_feed(subscribers)
return 1
