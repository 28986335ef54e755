-- An object is a node: {link, name, key, value, key, value...}.
-- A small one holds its members itself. A wide one has a name, and each member in a cell of its
-- own, so that a write costs the same however many there are. A cell is {stamp, value}.
-- Heads and cells are read once in a script, and written when it ends.

local cells, changed_cells, heads, changed_heads = {}, {}, {}, {}
local has_deep_nodes = false

local function cell_from(packed)
  return packed and {sub(packed, 1, 7), (unpacked(sub(packed, 8)))}
end

local function cell_at(field)
  local cell = cells[field]
  if cell == nil then
    cell = cell_from(call('HGET', CELLS, field))
    cells[field] = cell
  end
  return cell
end

local function mark(field, cell)
  if not cell.changed then
    cell.changed = true
    changed_cells[#changed_cells + 1] = field
  end
end

local function get(node, key, to_change)
  if node[2] then
    local field = node[2] .. key
    local cell = cell_at(field)
    if cell and to_change then
      mark(field, cell)
    end
    return cell and cell[2] or nil
  end
  for i = 3, #node, 2 do
    if node[i] == key then
      return node[i + 1]
    end
  end
  return nil
end

local function add_cell(name, key, value)
  local cell = {stamp(tick()), value}
  cells[name .. key] = cell
  mark(name .. key, cell)
  call('ZADD', ORDER, '0', name .. cell[1] .. key)
end

local function widen(node)
  node[2] = stamp(tick())
  for i = 3, #node, 2 do
    add_cell(node[2], node[i], node[i + 1])
  end
  for i = #node, 3, -1 do
    node[i] = nil
  end
end

local function set(node, key, value)
  if node[2] then
    if get(node, key, true) then
      cells[node[2] .. key][2] = value
    else
      add_cell(node[2], key, value)
    end
    return
  end
  local count = #node
  for i = 3, count, 2 do
    if node[i] == key then
      node[i + 1] = value
      return
    end
  end
  node[count + 1], node[count + 2] = key, value
  if count > 2 * MEMBERS_INLINE then
    widen(node)
  end
end

local function remove(node, key)
  if node[2] then
    local field = node[2] .. key
    call('ZREM', ORDER, node[2] .. cell_at(field)[1] .. key)
    call('HDEL', CELLS, field)
    cells[field] = false
    return
  end
  for i = 3, #node, 2 do
    if node[i] == key then
      table.remove(node, i)
      table.remove(node, i)
      return
    end
  end
end

-- Some of a wide node's members, as a small node, and the last one's stamp.
local function page_of(name, after, up_to, limit)
  local from, to = '[' .. name .. stamp(after + 1), '(' .. name .. stamp(up_to + 1)
  local members = call('ZRANGEBYLEX', ORDER, from, to, 'LIMIT', '0', limit)
  local page, fields = {false, false}, {}
  for i = 1, #members do
    page[2 * i + 1] = sub(members[i], 15)
    fields[i] = name .. page[2 * i + 1]
    page[2 * i + 2] = false
  end
  for i, packed in ipairs(fields[1] and call('HMGET', CELLS, unpack(fields)) or fields) do
    local cell = cells[fields[i]]
    page[2 * i + 2] = cell and cell[2] or unpacked(sub(packed, 8))
  end
  return page, members[1] and number_at(members[#members], 8)
end

-- Gives the first thing that `visit(key, value)` returns.
local function search(node, visit)
  local page, after = node, 0
  repeat
    if node[2] then
      page, after = page_of(node[2], after, clock, PAGE_SIZE)
    end
    for i = 3, #page, 2 do
      local found = visit(page[i], page[i + 1])
      if found then
        return found
      end
    end
  until not (node[2] and after)
end

-- The value under keys[first..last], without following links.
local function descend(value, keys, first, last, to_change)
  for i = first, last do
    value = type(value) == 'table' and get(value, keys[i], to_change) or nil
  end
  return value
end

local function nest(keys, first, last, value)
  for i = last, first, -1 do
    value = {false, false, keys[i], value}
  end
  return value
end

-- A head is a resource: what is known of it, and its root node.
local function head_of(key)
  local head = heads[key]
  if head == nil then
    local packed = call('HGET', HEADS, key)
    head = false
    if packed then
      local rev, born, kind, place, service, creator, author, modified, has_links, root = unpacked(packed)
      head = {key = key, rev = rev, born = born, type = kind, place = place, service = service,
        creator = creator, author = author, modified = modified, has_links = has_links, root = root,
        changed = false}
    end
    heads[key] = head
  end
  return head
end

local function touch(head)
  if not head.changed then
    head.changed = true
    changed_heads[#changed_heads + 1] = head
  end
end

-- cmsgpack drops what is nested more than 16 deep.
local function is_too_deep(node, depth)
  for i = 4, #node, 2 do
    if type(node[i]) == 'table' and (depth >= DEPTH_INLINE or is_too_deep(node[i], depth + 1)) then
      return true
    end
  end
  return false
end

local function packed_value(value)
  if type(value) ~= 'table' then
    return pack(value)
  end
  if not (has_deep_nodes and is_too_deep(value, 1)) then
    local packed = pack(value)
    if #packed <= BYTES_INLINE or value[2] then
      return packed
    end
  end
  widen(value)
  return pack(value)
end

local function save_nodes()
  local fields = {}
  for _, head in ipairs(changed_heads) do
    if heads[head.key] == head then
      fields[#fields + 1] = head.key
      fields[#fields + 1] = pack(head.rev, head.born, head.type, head.place, head.service,
        head.creator, head.author, head.modified, head.has_links) .. packed_value(head.root)
    end
  end
  call_sliced(fields, 'HSET', HEADS)
  fields = {}
  -- Widening adds to this list on the way.
  for _, field in ipairs(changed_cells) do
    local cell = cells[field]
    if cell then
      fields[#fields + 1] = field
      fields[#fields + 1] = cell[1] .. packed_value(cell[2])
    end
  end
  call_sliced(fields, 'HSET', CELLS)
  if clock > started then
    call('HSET', CONTROL, 'format', FORMAT, 'clock', whole(clock))
  end
end
