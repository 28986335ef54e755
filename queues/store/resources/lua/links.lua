-- Each link is also kept under its target, in LINKS. A member there starts with what the link's
-- node holds: target, \0, V or U for versioned or not, g(uarded), f(iled) or -, and a stamp.
-- It goes on with where the link is.

local parents_by_target = {}
-- Retention has what it lets go of looked at straight away.
local loose_since = now

local function target_named(id)
  return type(id) == 'string' and string.match(id, '^"resources/([^/]+)"$') or nil
end

local function target_of(node)
  return node[1] and sub(node[1], 1, -11)
end

local function link_from(member)
  local ends = string.find(member, '\0', 1, true) + 9
  local parent, place, service, keys = unpacked(sub(member, ends + 1))
  return {name = sub(member, 1, ends), parent = parent, place = place, service = service, keys = keys}
end

local function first_link(prefix)
  local member = starting_with(LINKS, prefix, '1')[1]
  return member and link_from(member)
end

local function versioned_links_to(target)
  local links = parents_by_target[target]
  if not links then
    links = starting_with(LINKS, target .. '\0V', MOST_PROPAGATED)
    for i = 1, #links do
      links[i] = link_from(links[i])
    end
    parents_by_target[target] = links
  end
  return links
end

-- A link within a wide node that was removed is in LINKS until the trash is emptied.
local function node_of(link, to_change)
  local parent = head_of(link.parent)
  local node = parent and descend(parent.root, link.keys, 1, #link.keys, to_change)
  if type(node) == 'table' and node[1] == link.name then
    return node, parent
  end
end

local function filed_member(service, name)
  return (service or '') .. '\0' .. sub(name, -7) .. name
end

local function unlink(node)
  local name, target = node[1], target_of(node)
  local link = sub(name, -8, -8) == 'f' and first_link(name)
  if link then
    call('ZREM', FILED, filed_member(link.service, name))
  end
  call('ZREMRANGEBYLEX', LINKS, '[' .. name, '(' .. name .. '\255')
  node[1], parents_by_target[target] = false, nil
  if not starting_with(LINKS, target .. '\0', '1')[1] then
    call('ZADD', LOOSE, whole(loose_since), target)
  end
end

local function discard(value)
  if type(value) == 'table' then
    if value[1] then
      unlink(value)
    end
    if value[2] then
      call('RPUSH', TRASH, value[2])
    end
    for i = 4, #value, 2 do
      discard(value[i])
    end
  end
end

local settle_link

local function settle_links_within(head, node, keys, place, service)
  search(node, function(key, value)
    if type(value) == 'table' then
      local child, below, owner = get(node, key, true), step(place, service, key)
      keys[#keys + 1] = key
      if child[1] then
        unlink(child)
        settle_link(head, child, keys, below, owner)
      end
      settle_links_within(head, child, keys, below, owner)
      keys[#keys] = nil
    end
  end)
end

-- Clients build a subtree from the bottom up, so a resource learns its place from its link.
local function adopt(head, place, service)
  if head.place or not (place or service and not head.service) then
    return
  end
  head.place, head.service = place, service
  touch(head)
  if guarded[place] then
    -- What was written before does not say that it may hold a token.
    local changes = stamp(head.born) .. 'c'
    head.forgotten = head.rev
    call('ZREMRANGEBYLEX', HISTORY, '[' .. changes, '(' .. changes .. '\255')
  end
  if place and head.has_links then
    settle_links_within(head, head.root, {}, place, service)
  end
end

-- Brings LINKS into line with a node's _id and _rev. Gives the target's head, if it is versioned.
function settle_link(head, node, keys, place, service)
  local target, is_versioned = target_named(get(node, '"_id"')), get(node, '"_rev"')
  local use = guarded[place] and 'g' or place == 'succeeded' and 'f' or '-'
  local wanted = target and target .. (is_versioned and '\0V' or '\0U') .. use
  if node[1] and sub(node[1], 1, -8) ~= wanted then
    unlink(node)
  end
  local linked = target and head_of(target)
  if target and not node[1] then
    node[1], parents_by_target[target], head.has_links = wanted .. stamp(tick()), nil, true
    call('ZADD', LINKS, '0', node[1] .. pack(head.key, place, service, keys))
    call('ZREM', LOOSE, target)
    if use == 'f' then
      call('ZADD', FILED, '0', filed_member(service, node[1]))
    end
    if linked then
      adopt(linked, place, service)
    end
  end
  return is_versioned and linked
end
