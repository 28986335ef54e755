-- Pauses a queue until `request.until_`, or resumes it if there is no `request.pause`.

if request.pause then
  call('HSET', CONTROL, 'pause', request.pause, 'paused_until', whole(request.until_), 'paused_at', whole(now))
else
  call('HDEL', CONTROL, 'pause', 'paused_until', 'paused_at')
end
announce('wake')
return 1
