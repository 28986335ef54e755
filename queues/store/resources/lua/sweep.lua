-- One bounded step of retention. Gives whether there is more to do, and the service to go on with.

local done = 0
loose_since = 0

local function has_room()
  return done < SWEEP_STEP
end

local function due(key, age)
  return call('ZRANGEBYSCORE', key, '-inf', whole(now - age), 'LIMIT', '0', SWEEP_STEP)
end

local function remove_if_orphan(head)
  if head and head.key ~= ROOT_KEY and not first_link(head.key .. '\0') then
    destroy(head)
    if head.rev <= SWEEP_STEP then
      head.is_swept = true
      call('ZREMRANGEBYLEX', HISTORY, '[' .. head.name, '(' .. head.name .. '\255')
      call('ZREM', CHANGED, head.name .. head.key)
    end
  end
end

local function remove_link(link)
  local node, parent = node_of(link, false)
  if node then
    erase(parent, link.keys)
  end
  return node
end

local function expire_successes(service)
  local surplus = call('ZLEXCOUNT', FILED, '[' .. service, '(' .. service .. '\255') - request.count
  for i, member in ipairs(starting_with(FILED, service, SWEEP_STEP)) do
    local age = i <= surplus and request.at_least or request.finished
    if not has_room() or number_at(member, #service + 1) > started - age then
      return
    end
    local name = sub(member, #service + 8)
    local link = first_link(name)
    if link and remove_link(link) then
      remove_if_orphan(head_of(target_of({name})))
    end
    call('ZREM', FILED, member)
    done = done + 1
  end
end

local function empty_trash()
  while has_room() do
    local name = call('LINDEX', TRASH, '0')
    if not name then
      return
    end
    local page, last = page_of(name, 0, clock, SWEEP_STEP)
    for i = 3, #page, 2 do
      discard(page[i + 1])
      call('HDEL', CELLS, name .. page[i])
      cells[name .. page[i]] = false
    end
    if last then
      call('ZREMRANGEBYLEX', ORDER, '[' .. name, '(' .. name .. stamp(last + 1))
    else
      call('LPOP', TRASH)
    end
    done = done + #page / 2
  end
end

-- Forgets the old part of one resource's history. Tells whether none is left.
local function forget_old(schedule, member, sort, age)
  local prefix = sub(member, 1, 7) .. sort
  done = done + 0.8
  while has_room() do
    local oldest = starting_with(HISTORY, prefix, '1')[1]
    done = done + 0.2
    if not oldest then
      return call('ZREM', schedule, member)
    elseif number_at(oldest, 16) > now - age then
      call('ZADD', schedule, whole(number_at(oldest, 16)), member)
      return false
    end
    call('ZREM', HISTORY, oldest)
  end
end

local function remove_if_empty_day(head)
  local function is_job(key)
    return not reserved[key]
  end
  local link = head and head.place == 'success_day' and first_link(head.key .. '\0')
  if link and head.modified <= now - request.at_least and not search(head.root, is_job) then
    remove_link(link)
    remove_if_orphan(head)
  end
end

empty_trash()

for _, member in ipairs(due(CHANGED, request.changes)) do
  if forget_old(CHANGED, member, 'c', request.changes) then
    remove_if_empty_day(head_of(sub(member, 8)))
  end
end

for _, member in ipairs(due(BURIED, request.removals)) do
  forget_old(BURIED, member, 'r', request.removals)
end

for _, key in ipairs(due(LOOSE, request.orphans)) do
  if has_room() then
    local head = head_of(key)
    if head and head.modified > now - request.orphans then
      call('ZADD', LOOSE, whole(head.modified), key)
    else
      call('ZREM', LOOSE, key)
      remove_if_orphan(head)
    end
    done = done + 1
  end
end

-- One service after another, from where the last step stopped.
local after = request.after
while after and has_room() do
  local member = call('ZRANGEBYLEX', FILED, '[' .. after, '+', 'LIMIT', '0', '1')[1]
  local service = member and sub(member, 1, (string.find(member, '\0', 1, true)))
  if service then
    expire_successes(service)
    done = done + 0.2
  end
  after = service and (has_room() and sub(service, 1, -2) .. '\1' or service) or false
end

save()
return {has_room() and 0 or 1, after}
