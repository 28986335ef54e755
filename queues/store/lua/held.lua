-- Returns {keys, records} of the jobs that a holder has, from the `skip`th on.

local prefix = STATE_CODES.running .. request.holder .. '\0'
local keys = keys_of(call(
  'ZRANGEBYLEX', INDEX, '[' .. prefix, '(' .. prefix .. '\255', 'LIMIT', request.skip, request.limit
))
return {keys, fetch(RECORDS, keys)}
