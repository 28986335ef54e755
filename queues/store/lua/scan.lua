-- Reads up to `limit` jobs of a stream, between the positions ARGV[4] and ARGV[5].
-- Returns {how many it read, the next member or false, members, records, payloads} of those
-- that contain every needle. That is only a sieve: the caller decides what really matches.

local members = walk(request.prefix, ARGV[4], ARGV[5], request.descending, request.limit + 1)
local following = members[request.limit + 1] or false
members[request.limit + 1] = nil

local keys, find, lower, byte = keys_of(members), string.find, string.lower, string.byte
local in_record, in_payload, in_either = request.in_record, request.in_payload, request.in_either
local records = (in_record[1] or in_either[1]) and fetch(RECORDS, keys)
local payloads = (in_payload[1] or in_either[1]) and fetch(PAYLOADS, keys)

local function has_all(text, needles, other_text)
  for n = 1, #needles do
    local needle = needles[n]
    if not (find(text, needle, 1, true) or (other_text and find(other_text, needle, 1, true))) then
      return false
    end
  end
  return true
end

local function passes(i)
  local record = records and lower(records[i] or '')
  if record and not has_all(record, in_record) then return false end
  local payload = payloads and payloads[i]
  -- A preview proves nothing about the rest of its payload.
  if not payload or byte(payload) == PREVIEW_BYTE then return true end
  payload = lower(payload)
  return has_all(payload, in_payload) and has_all(payload, in_either, record)
end

local found = members
if records or payloads then
  found = {}
  for i = 1, #members do
    if passes(i) then found[#found + 1] = members[i] end
  end
  keys = keys_of(found)
end
return {#members, following, found, fetch(RECORDS, keys), fetch(PAYLOADS, keys)}
