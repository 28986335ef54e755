-- Marks a queue as registered, with the format that its data is in.

return call('HSETNX', CONTROL, 'format', FORMAT)
