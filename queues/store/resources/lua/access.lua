-- What a token may do. `who` is its `Rights`, or false for the product's own code.
-- A check gives nothing, or a refusal: {status, message}. All of them come before any write.

local who = false

local function is_admin()
  return not who or who.administers
end

local function is_own(head)
  local place = head.place
  return head.creator == who.name and (not place or place == 'job' or place == 'succeeded')
end

local function is_in_scope(head, service)
  return not (who and who.services) or who.services[service] or not service and is_own(head)
end

local function may_read(head, service)
  return not who or is_in_scope(head, service) and (who.reads or is_own(head))
end

local function out_of_scope()
  return {403, 'This token is limited to certain queues, and this is outside their services.'}
end

local function only_admin()
  return {403, "Only a token with the scope admin may change the entries of a service's queues."}
end

local function check_read(head, service)
  if not is_in_scope(head, service) then
    return out_of_scope()
  elseif not may_read(head, service) then
    return {403, 'Reading this needs the scope read or work.'}
  end
end

local function holds_entries(value, place)
  if in_entry[place] then
    return value ~= nil
  elseif not guarded[place] or type(value) ~= 'table' then
    return false
  end
  local linked = value[1] and head_of(target_of(value))
  return linked and holds_entries(linked.root, place) or search(value, function(key, child)
    return holds_entries(child, (step(place, false, key)))
  end)
end

local check_patch

-- A resource has one place, or it could be written through one and be read through another.
local function check_link(target, place, service, claimed)
  local linked = head_of(target)
  if who and (who.services or not who.reads) and not (linked and may_read(linked, linked.service)) then
    return {403, 'This token may link only to resources that it may read.'}
  elseif not guarded[place] then
    return nil
  elseif not linked then
    return {422, 'A link in this place needs a resource that exists.'}
  elseif claimed[target] or linked.place and (linked.place ~= place or linked.service ~= service) then
    return {422, 'That resource has another place in the tree already.'}
  end
  claimed[target] = true
  if not linked.place then
    return check_patch(nil, linked.root, place, service, claimed)
  elseif not is_admin() and holds_entries(linked.root, place) then
    return only_admin()
  end
end

function check_patch(old, patch, place, service, claimed)
  local is_node, was_node = type(patch) == 'table', type(old) == 'table'
  local id = is_node and get(patch, '"_id"')
  if guarded[place] and not is_admin() then
    if in_entry[place] or (id or not is_node) and holds_entries(old, place) then
      return only_admin()
    end
  end
  if who and not who.writes and place and old and not (is_node and was_node and not id) then
    if place ~= 'job' or was_node and old[1] ~= false and target_of(old) ~= target_named(id) then
      return {403, 'The scope enqueue adds to a list. Replacing needs the scope work.'}
    end
  end
  if not is_node then
    return nil
  end
  local target = target_named(id) or not id and was_node and get(patch, '"_rev"') and target_of(old)
  return target and check_link(target, place, service, claimed) or search(patch, function(key, value)
    local below, owner = step(place, service, key)
    if place == 'services' and who and who.services and not who.services[owner] then
      return out_of_scope()
    elseif below or type(value) == 'table' then
      return check_patch(was_node and get(old, key) or nil, value, below, owner, claimed)
    end
  end)
end

local function check_write(head, service, patch)
  local place = head.place
  if not is_in_scope(head, service) then
    return out_of_scope()
  elseif who and not who.writes then
    local takes_jobs = place == 'services' or place == 'service' or place == 'jobs' or place == 'pending'
    if not (who.enqueues and (is_own(head) or takes_jobs and not get(patch, '"_meta"'))) then
      return {403, 'Writing here needs the scope work, or enqueue for a new job.'}
    end
  end
  return check_patch(head.root, patch, place, head.service, {})
end

local function check_delete(head, service, value, place)
  if not is_in_scope(head, service) then
    return out_of_scope()
  elseif who and not who.deletes then
    return {403, 'Deleting needs the scope work or operate.'}
  elseif not is_admin() and holds_entries(value, place) then
    return only_admin()
  end
end
