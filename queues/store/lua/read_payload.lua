-- Returns a payload that is too large to be kept with the others.

return call('HGET', DETAILS, 'payload:' .. request.key)
