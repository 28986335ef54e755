-- Starts every script of the resources. docs/oada-server.md describes what each key holds.
-- A key of an object and every value that is no object are JSON text, which Lua never decodes.

local HEADS, CELLS, ORDER, LINKS, HISTORY, CONTROL, LOOSE, CHANGED, BURIED, FILED, TRASH = unpack(KEYS)
local request = cmsgpack.unpack(ARGV[3])
local call, pack, unpacked = redis.call, cmsgpack.pack, cmsgpack.unpack
local sub, format, concat, type = string.sub, string.format, table.concat, type

local control = call('HMGET', CONTROL, 'format', 'clock')
if control[1] and tonumber(control[1]) > FORMAT then
  return redis.error_reply('NEWERFORMAT ' .. control[1])
end

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
local started = math.max(now, tonumber(control[2]) or 0)
local clock = started

-- An instant that nothing else has, and so also a name.
local function tick()
  clock = clock + 1
  return clock
end

-- Lua would write a large number with an exponent.
local function whole(number)
  return format('%d', number)
end

-- Seven bytes that sort as the number does.
local function stamp(number)
  return struct.pack('>I7', number)
end

local function number_at(text, position)
  return (struct.unpack('>I7', text, position))
end

local function starting_with(key, prefix, limit)
  return call('ZRANGEBYLEX', key, '[' .. prefix, '(' .. prefix .. '\255', 'LIMIT', '0', limit)
end

-- Runs a command on a list of any length. The slices are even, so pairs stay together.
local function call_sliced(list, ...)
  for first = 1, #list, 2000 do
    local command = {...}
    for i = first, math.min(first + 1999, #list) do
      command[#command + 1] = list[i]
    end
    call(unpack(command))
  end
end

local tree, guarded, in_entry, reserved = PLACE_TREE, GUARDED_PLACES, ENTRY_PLACES, RESERVED_KEYS

-- The place under a key, and the service that it belongs to.
local function step(place, service, key)
  local below = tree[place]
  if not below or reserved[key] and place ~= 'token' then
    return false, service
  end
  return below[key] or below['"*"'] or false, place == 'services' and key or service
end
