-- Answers requests in order. An answer is a refusal, or starts as `found` has it.

local function found(status, head, first, place, text, reached)
  return {status, head.key, head.rev, head.type, head.born, first - 1, place or '', text or '', reached or 0}
end

local function absent()
  return {404, 'Nothing is at this path.'}
end

local function check_match(head, etags)
  if not etags then
    return nil
  end
  local rev = whole(head.rev)
  if head.rev == 0 or not (etags['*'] or etags[rev] or etags[head.key .. '/' .. rev]) then
    return {412, 'If-Match does not name the current revision.'}
  end
end

-- What the server itself says of a resource, as the start of an object.
local function own_members(head, keys, first)
  local rev, id = whole(head.rev), '"resources/' .. head.key
  local meta_id = id .. '/_meta"'
  if first > #keys then
    local meta = '{"_id":' .. meta_id .. ',"_rev":' .. rev .. '}'
    return '{' .. identity_of(head) .. ',"_rev":' .. rev .. ',"_meta":' .. meta
  elseif keys[first] == '"_meta"' then
    return '{"_id":' .. meta_id .. ',"_owner":' .. head.creator .. ',' .. last_write_of(head)
  end
  return '{' .. identity_of(head) .. ',"_rev":' .. rev
end

local function read(method, key, keys, etags)
  local head = start_of(key)
  if not head then
    return absent()
  end
  local first, value, reached, is_dangling
  head, first, value, reached, is_dangling = resolve(head, keys, #keys)
  local place, service = place_at(head, keys, first)
  local refusal
  if method ~= 'head' then
    refusal = check_read(head, method == 'watch' and head.service or method == 'get' and service)
  elseif not (is_in_scope(head, service) or guarded[head.place] and not service) then
    refusal = out_of_scope()
  end
  if place == 'token' and not is_admin() then
    refusal = {403, "Only a token with the scope admin may read a queue's token."}
  end
  refusal = refusal or check_match(head, etags)
  if refusal or is_dangling then
    return refusal or absent()
  end

  start_text()
  local is_meta, is_root = keys[first] == '"_meta"', first > #keys
  if is_root or is_meta and first == #keys then
    value = is_root and value or reached == #keys and value or {false, false}
    local text = method == 'get' and text_of(own_members(head, keys, first), value, is_root, '}')
    return found(200, head, first, place, text, #keys)
  elseif reached == #keys then
    if type(value) == 'table' then
      value = method == 'get' and text_of('{', value, false, '}')
    elseif method ~= 'get' and value ~= 'null' then
      value = false
    end
    return found(200, head, first, place, value, reached)
  end
  -- The caller looks for the rest of the path in the text.
  if type(value) == 'string' then
    return sub(value, 1, 1) == '[' and found(200, head, first, place, value, reached) or absent()
  elseif reserved[keys[first]] and reached <= first then
    local text = own_members(head, keys, first) .. '}'
    return found(200, head, first, place, text, is_meta and first or first - 1)
  end
  return absent()
end

local function drop(node, ...)
  for _, key in ipairs({...}) do
    remove(node, key)
  end
end

-- Takes out of a resource's patch what only the server writes.
local function check_reserved(head, patch)
  if type(patch) ~= 'table' then
    return {400, 'A resource is a JSON object, so the body has to be one.'}
  end
  for i = #patch - 1, 3, -2 do
    local key, value = patch[i], patch[i + 1]
    if key == '"_meta"' then
      if type(value) ~= 'table' then
        return {400, '_meta has to be a JSON object.'}
      end
      drop(value, '"_id"', '"_rev"', '"_owner"', '"_changes"', '"modified"', '"modifiedBy"')
    elseif key == '"_id"' and target_named(value) ~= head.key then
      return {422, 'The _id in the body is not that of the resource at this path.'}
    elseif reserved[key] then
      remove(patch, key)
    end
  end
end

local function put(key, keys, etags, body, kind, is_fresh)
  local head = not is_fresh and start_of(key)
  local first, value, reached, is_dangling, awaited = 1, nil, 0, false, nil
  if head then
    head, first, value, reached, is_dangling = resolve(head, keys, #keys)
  else
    awaited = not is_fresh and first_link(key .. '\0')
    awaited = awaited and (first_link(key .. '\0Vg') or first_link(key .. '\0Ug') or awaited)
    head = new_head(key, kind, awaited and awaited.place or false, awaited and awaited.service or false)
  end
  local patch = nest(keys, first, #keys, body)
  local _, service = place_at(head, keys, first)
  local refusal = check_match(head, etags) or check_reserved(head, patch) or check_write(head, service, patch)
  if refusal then
    return refusal
  end

  local is_plain = type(body) == 'table' and not get(body, '"_id"')
  local missing, place = is_dangling and reached or reached + 1, head.place
  service = head.service
  if head.rev == 0 then
    heads[key] = head
    if is_fresh then
      parents_by_target[key] = {}
    end
    if not awaited then
      call('ZADD', LOOSE, whole(now), key)
    end
  end
  for i = first, #keys do
    place, service = step(place, service, keys[i])
    if i >= missing and made_places[place] and (i < #keys or is_plain) then
      head, first = make(head, keys, first, i, place, service), i + 1
      patch = nest(keys, first, #keys, body)
      refusal = check_reserved(head, patch)
    elseif is_dangling and i == reached and (i < #keys or is_plain) then
      return {404, 'A link on this path leads to a resource that does not exist.'}
    end
  end
  if refusal then
    return refusal
  end
  write(head, patch)
  return found(201, head, first)
end

local function delete(key, keys, etags)
  local head = start_of(key)
  if not head then
    return etags and check_match({rev = 0}, etags) or {204, ''}
  end
  local first, value, reached, is_dangling
  head, first, value, reached, is_dangling = resolve(head, keys, #keys - 1)
  value = reached == #keys and not is_dangling and value or nil
  local place, service = place_at(head, keys, first)
  local refusal = check_delete(head, service, value, place) or check_match(head, etags)
  if refusal then
    return refusal
  elseif first == #keys and reserved[keys[first]] or #keys == 0 and key == ROOT_KEY then
    return {403, 'This belongs to the server, and cannot be deleted.'}
  elseif #keys == 0 then
    destroy(head)
  elseif value then
    erase(head, {unpack(keys, first)})
  end
  return found(204, head, first)
end

-- Gives the current revision, 0 if the resource is gone, and some of its history after the
-- revision `after`, as a list of revisions and a list of what happened.
local function history(key, born, sort, after, skipped, limit)
  local head = head_of(key)
  head = head and head.born == born and head
  local refusal = head and check_read(head, head.service)
  if refusal then
    return refusal
  end
  save_history()
  local prefix = stamp(born) .. sort
  local from, to = '[' .. prefix .. stamp(after + 1), '(' .. prefix .. '\255'
  local revs, events, size = {}, {}, 0
  -- A few at first, because each can be as large as a body.
  while #revs < limit and size < HISTORY_BYTES do
    local count = math.min(limit - #revs, #revs + 4)
    local members = call('ZRANGEBYLEX', HISTORY, from, to, 'LIMIT', skipped, count)
    for _, member in ipairs(members) do
      revs[#revs + 1], size = number_at(member, 9), size + #member
      events[#revs] = sort == 'c' and unpacked(sub(member, 23)) or sub(member, 23)
    end
    if #members < count then
      break
    end
    from, skipped = '(' .. members[count], 0
  end
  return {200, head and head.rev or 0, revs, events}
end

local function fill_gap(name, after, up_to, is_root)
  local out = {}
  start_text()
  write_members(out, {false, stamp(name)}, is_root == 1, '', after, up_to)
  return {200, concat(out)}
end

local methods = {read = read, put = put, delete = delete, history = history, fill_gap = fill_gap}
local answers = {}
for i, asked in ipairs(request.asked) do
  who = asked[2]
  author = who and who.name or OWN_NAME
  answers[i] = methods[asked[1]](unpack(asked, 3))
end
save()
return pack(answers)
