-- Starts every script of a queue. docs/architecture.md describes what each key holds.

local RECORDS, PAYLOADS, DETAILS, INDEX, LEASES, CONTROL, TALLY, FIGURES, UNIQUES, FEED, SCHEDULES = unpack(KEYS)
local CHANNEL, QUEUE = ARGV[1], ARGV[2]
local request = cmsgpack.unpack(ARGV[3])
local call, pack, sub, min, max = redis.call, cmsgpack.pack, string.sub, math.min, math.max

-- There is no rollback, so this comes before any write.
local control = call('HMGET', CONTROL, 'format', 'feed_states')
local stored_format, feed_states = tonumber(control[1]), control[2]
if stored_format and stored_format > FORMAT then
  return redis.error_reply('NEWERFORMAT ' .. stored_format)
end

local time = call('TIME')
local now = time[1] * 1000000 + time[2]

-- Lua would write a large number with an exponent.
local function whole(number)
  return string.format('%d', number)
end

-- Listeners also poll, so a user who may not publish is no reason to stop halfway.
local function announce(event, audience)
  redis.pcall('PUBLISH', CHANNEL .. (audience or ''), event .. ' ' .. QUEUE)
end

-- Runs a command on a list of any length. The slices are even, so pairs stay together.
local function call_sliced(command, key, list)
  local count = #list
  for first = 1, count, 2000 do
    call(command, key, unpack(list, first, min(first + 1999, count)))
  end
end

-- The index is sorted by its members' bytes, and none of them goes on with \255.
local function starting_with(prefix, limit)
  return call('ZRANGEBYLEX', INDEX, '[' .. prefix, '(' .. prefix .. '\255', 'LIMIT', '0', limit)
end

local function first_with(prefix)
  return starting_with(prefix, '1')[1]
end

-- Jobs that others run, and we only watch, have the last rank. No worker is ever given one.
local function next_to_run(limit)
  return call('ZRANGEBYLEX', INDEX, '[' .. RUN_ORDER, '(' .. RUN_ORDER .. '\254', 'LIMIT', '0', limit)
end

local function count_with(prefix)
  return call('ZLEXCOUNT', INDEX, '[' .. prefix, '(' .. prefix .. '\255')
end

local function keys_of(members)
  local keys = {}
  for i = 1, #members do
    keys[i] = sub(members[i], -KEY_LENGTH)
  end
  return keys
end

local function fetch(hash, keys)
  return keys[1] and call('HMGET', hash, unpack(keys)) or {}
end

-- Seven bytes that sort as the instant does.
local stamps = setmetatable({}, {
  __index = function(known, instant)
    local stamp = struct.pack('>I7', instant)
    known[instant] = stamp
    return stamp
  end,
})

local function instant_at(member, position)
  return (struct.unpack('>I7', member, position))
end
