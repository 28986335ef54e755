-- Returns, for each unique key, the key and queue of the unfinished job that has it, or false.

return fetch(UNIQUES, request.uniques)
