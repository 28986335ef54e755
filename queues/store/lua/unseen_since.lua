-- Returns the instant of the oldest event that a subscriber has not acknowledged, or false.

local subscriber = load_subscribers()[request.name]
local entry = subscriber and call('XRANGE', FEED, '(' .. subscriber.cursor, '+', 'COUNT', '1')[1]
return entry and entry[2][1] or false
