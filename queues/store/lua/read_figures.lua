-- Returns {now, the last `count` periods of a series, the minute being counted}.

local period = math.floor(now / 60000000 / request.minutes)
local first = request.base + max(period - request.count + 1, 0)
return {now, call('ZRANGEBYSCORE', FIGURES, whole(first), whole(request.base + period)), call('HGETALL', TALLY)}
