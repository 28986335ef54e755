-- Changing a resource: its revision, its history, and the resources that link to it.
-- A member of HISTORY is the resource's birth, `c` for a change or `r` for a removed key, the
-- revision, the time, and then what happened.

local author = OWN_NAME
local unsaved_history, unsaved_heads, written = {}, {}, {}
local propagations_left, now_stamp = 0, stamp(now)

local function note_written(head)
  if not head.name then
    head.name = stamp(head.born)
    written[#written + 1] = head
  end
end

local function forget_before(head, sort, rev)
  if rev > 0 then
    call('ZREMRANGEBYLEX', HISTORY, '[' .. head.name .. sort, '(' .. head.name .. sort .. stamp(rev))
  end
end

-- For a watch that starts before the kept changes. The revision is the one being made.
local function bury(head, keys)
  note_written(head)
  head.has_buried = true
  call('ZADD', HISTORY, '0', head.name .. 'r' .. stamp(head.rev + 1) .. now_stamp .. concat(keys, ','))
end

local function body_of(head, patch)
  local meta = get(patch, '"_meta"')
  local opening = '{' .. last_write_of(head)
  meta = meta and text_of(opening, meta, false, '}') or opening .. '}'
  opening = head.rev == 1 and '{' .. identity_of(head) .. ',"_rev":' or '{"_rev":'
  return text_of(opening .. whole(head.rev) .. ',"_meta":' .. meta, patch, true, '}')
end

-- An entry is five values: place, resource, type, position and body.
local function record(head, kind, patch, position, below)
  head.rev, head.modified, head.author = head.rev + 1, now, author
  touch(head)
  note_written(head)
  local entries = {head.place or '', head.key, kind, '', body_of(head, patch)}
  for i = 1, below and #below or 0 do
    entries[5 + i] = i % 5 == 4 and position .. below[i] or below[i]
  end
  local count = #unsaved_heads + 1
  unsaved_heads[count] = {head, head.rev}
  unsaved_history[count] = head.name .. 'c' .. stamp(head.rev) .. now_stamp .. pack(entries)
  if head.rev % 100 == 0 then
    forget_before(head, 'c', head.rev - CHANGES_KEPT)
    forget_before(head, 'r', head.rev - REMOVALS_KEPT)
  end

  head.is_in_chain = true
  for _, link in ipairs(versioned_links_to(head.key)) do
    local node, parent = node_of(link, true)
    if node and not parent.is_in_chain and propagations_left > 0 then
      propagations_left = propagations_left - 1
      local rev = whole(head.rev)
      set(node, '"_rev"', rev)
      local update = nest(link.keys, 1, #link.keys, {false, false, '"_rev"', rev})
      record(parent, 'merge', update, ',' .. concat(link.keys, ','), entries)
    end
  end
  head.is_in_chain = false
end

local function merge(head, node, patch, keys, place, service)
  local depth, may_be_link = #keys + 1, false
  has_deep_nodes = has_deep_nodes or depth > DEPTH_INLINE
  for i = 3, #patch, 2 do
    local key, value = patch[i], patch[i + 1]
    local old = get(node, key, true)
    keys[depth] = key
    if type(value) == 'table' then
      if type(old) ~= 'table' then
        old = {false, false}
        set(node, key, old)
      end
      merge(head, old, value, keys, step(place, service, key))
    else
      if type(old) == 'table' then
        discard(old)
        bury(head, keys)
      end
      set(node, key, value)
    end
    may_be_link = may_be_link or key == '"_id"' or key == '"_rev"'
  end
  keys[depth] = nil
  local linked = may_be_link and depth > 1 and settle_link(head, node, keys, place, service)
  if linked then
    local rev = whole(linked.rev)
    set(node, '"_rev"', rev)
    for i = 3, #patch + 1, 2 do
      if patch[i] == '"_rev"' or not patch[i] then
        patch[i], patch[i + 1] = '"_rev"', rev
        break
      end
    end
  end
end

local function write(head, patch)
  merge(head, head.root, patch, {}, head.place, head.service)
  propagations_left = MOST_PROPAGATED
  record(head, 'merge', patch)
end

local function erase(head, keys)
  local holder = descend(head.root, keys, 1, #keys - 1, true)
  discard(get(holder, keys[#keys]))
  remove(holder, keys[#keys])
  bury(head, keys)
  propagations_left = MOST_PROPAGATED
  record(head, 'delete', nest(keys, 1, #keys, 'null'))
end

-- It exists once it has been entered and written to.
local function new_head(key, kind, place, service)
  return {key = key, rev = 0, born = tick(), type = kind, place = place, service = service,
    creator = author, author = author, modified = now, has_links = false, root = {false, false},
    changed = false}
end

local function destroy(head)
  discard(head.root)
  call('HDEL', HEADS, head.key)
  call('ZREM', LOOSE, head.key)
  heads[head.key] = false
  note_written(head)
end

local function save_history()
  local members = {}
  for i, of in ipairs(unsaved_heads) do
    if of[2] > (of[1].forgotten or 0) then
      members[#members + 1] = '0'
      members[#members + 1] = unsaved_history[i]
    end
  end
  call_sliced(members, 'ZADD', HISTORY)
  unsaved_history, unsaved_heads = {}, {}
end

local function save()
  save_nodes()
  save_history()
  local births, changed, buried, instant = {}, {}, {}, whole(now)
  for i, head in ipairs(written) do
    births[i] = whole(head.born)
    if not head.is_swept then
      changed[#changed + 1] = instant
      changed[#changed + 1] = head.name .. head.key
    end
    if head.has_buried then
      buried[#buried + 1] = instant
      buried[#buried + 1] = head.name
    end
  end
  call_sliced(changed, 'ZADD', CHANGED, 'NX')
  call_sliced(buried, 'ZADD', BURIED, 'NX')
  if births[1] then
    call('PUBLISH', ARGV[1] .. CHANNEL_ENDING, 'changed ' .. concat(births, ' '))
  end
end
