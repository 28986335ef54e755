-- Adds the figures of past minutes, for history that was made elsewhere.

for _, entry in ipairs(request.minutes) do add_minute(entry[1], entry[2], request.days_kept) end
call('HINCRBY', CONTROL, 'expired_success', whole(request.expired))
return #request.minutes
