-- Nodes as JSON. One call writes only so many members of wide nodes. In place of the rest it
-- leaves a gap, \1 numbers \1, that the caller has filled by further calls.

local members_left, members_written = 0, 0

local function start_text()
  members_left = members_written < 10 * PAGE_SIZE and PAGE_SIZE or PAGE_SIZE / 10
end

local function write_members(out, node, is_root, comma, after, up_to)
  local page, last = node, nil
  if node[2] then
    after, up_to = after or 0, up_to or clock
    page, last = page_of(node[2], after, up_to, members_left)
    members_left, members_written = members_left - (#page - 2) / 2, members_written + (#page - 2) / 2
  end
  local has_gap = node[2] and members_left == 0
  for i = 3, #page, 2 do
    local key, value = page[i], page[i + 1]
    if not (is_root and key == '"_meta"') then
      if type(value) == 'table' then
        out[#out + 1] = comma .. key .. ':{'
        write_members(out, value, false, '')
        out[#out + 1] = '}'
      else
        out[#out + 1] = comma .. key .. ':' .. value
      end
      comma = ','
    end
  end
  if has_gap then
    out[#out + 1] = format('\1%d %d %d %d\1', number_at(node[2], 1), last or after, up_to, is_root and 1 or 0)
  end
end

local function text_of(opening, node, is_root, closing)
  local out = {opening}
  write_members(out, node, is_root, opening == '{' and '' or ',')
  out[#out + 1] = closing
  return concat(out)
end

local function identity_of(head)
  return '"_id":"resources/' .. head.key .. '","_type":' .. head.type
end

local function last_write_of(head)
  local modified = head.modified
  return format('"_rev":%d,"modified":%d.%03d,"modifiedBy":', head.rev, modified / 1000000,
    modified % 1000000 / 1000) .. head.author
end
