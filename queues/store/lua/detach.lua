-- Removes a subscriber from the feed.

local subscribers = load_subscribers()
if not subscribers[request.name] then return 0 end
subscribers[request.name] = nil
save_subscribers(subscribers)
trim_feed(subscribers)
return 1
