-- The feed's subscribers are one field of CONTROL: name -> {states, version, cursor, holder, until_}.

local function load_subscribers()
  local stored = call('HGET', CONTROL, 'subscribers')
  return stored and cmsgpack.unpack(stored) or {}
end

local function save_subscribers(subscribers)
  local states = ''
  for _, subscriber in pairs(subscribers) do states = states .. subscriber.states end
  call('HDEL', CONTROL, 'subscribers', 'feed_states')
  if next(subscribers) then call('HSET', CONTROL, 'subscribers', pack(subscribers)) end
  if states ~= '' then call('HSET', CONTROL, 'feed_states', states) end
end

-- A new subscriber starts after the events that are there.
local function attach(name, states, version)
  local subscribers = load_subscribers()
  local former = subscribers[name]
  version = version or 0
  if not former then
    local last = call('XREVRANGE', FEED, '+', '-', 'COUNT', '1')[1]
    subscribers[name] = {cursor = last and last[1] or '0-0'}
  elseif (former.version or 0) > version or ((former.version or 0) == version and former.states == states) then
    return
  end
  subscribers[name].states, subscribers[name].version = states, version
  save_subscribers(subscribers)
end

-- Drops the events that every subscriber has seen.
local function trim_feed(subscribers)
  local time, sequence = math.huge, 0
  for _, subscriber in pairs(subscribers) do
    local its_time, its_sequence = string.match(subscriber.cursor, '(%d+)-(%d+)')
    its_time, its_sequence = tonumber(its_time), tonumber(its_sequence)
    if its_time < time or (its_time == time and its_sequence < sequence) then
      time, sequence = its_time, its_sequence
    end
  end
  if time == math.huge then return call('DEL', FEED) end
  call('XTRIM', FEED, 'MINID', whole(time) .. '-' .. whole(sequence + 1))
end
