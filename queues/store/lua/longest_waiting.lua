-- Returns the keys of the jobs that have waited longest for their dependencies.

return keys_of(starting_with(DUE_ORDER .. stamps[FOREVER], request.limit))
