-- Finding what a path names.

local made_places = MADE_PLACES

local function typed(name)
  return '"application/vnd.oada.' .. name .. '.1+json"'
end

local function link_to(head, is_versioned)
  local id = '"resources/' .. head.key .. '"'
  return {false, false, '"_id"', id, is_versioned and '"_rev"' or nil, is_versioned and '0' or nil}
end

-- A KSUID: the caller's, with an ending that no other has.
local function new_key()
  return request.key_start .. sub(redis.sha1hex(request.key_start .. whole(tick())), 1, 12)
end

-- Makes the resource for `place`, and links it in `parent` under keys[first..last].
local function make(parent, keys, first, last, place, service)
  local kind, is_versioned = unpack(made_places[place])
  local head = new_head(new_key(), typed(kind), place, service)
  heads[head.key] = head
  write(head, {false, false})
  write(parent, nest(keys, first, last, link_to(head, is_versioned)))
  return head
end

local function start_of(key)
  local head = head_of(key)
  if not head and key == ROOT_KEY then
    head = new_head(key, typed('bookmarks'), 'bookmarks', false)
    heads[key] = head
    write(head, {false, false})
    make(head, {'"services"'}, 1, 1, 'services', false)
  end
  return head
end

-- Follows the links among keys[1..followed]. Gives the last resource, where the keys within it
-- start, the last value reached, how many keys led to that, and whether it is a link to nothing.
local function resolve(head, keys, followed)
  local first, value = 1, head.root
  for i = 1, #keys do
    local child = type(value) == 'table' and get(value, keys[i])
    if not child then
      return head, first, value, i - 1, false
    end
    value = child
    if type(child) == 'table' and child[1] and i <= followed then
      local linked = head_of(target_of(child))
      if not linked then
        return head, first, value, i, true
      end
      head, first, value = linked, i + 1, linked.root
    end
  end
  return head, first, value, #keys, false
end

local function place_at(head, keys, first)
  local place, service = head.place, head.service
  for i = first, #keys do
    place, service = step(place, service, keys[i])
  end
  return place, service
end
