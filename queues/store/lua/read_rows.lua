-- Returns {records, payloads or their previews} for `keys`.

return {fetch(RECORDS, request.keys), fetch(PAYLOADS, request.keys)}
