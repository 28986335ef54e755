-- Replaces a queue's limits.

call('HDEL', CONTROL, 'concurrency', 'rate', 'period')
if request.concurrency then call('HSET', CONTROL, 'concurrency', whole(request.concurrency)) end
if request.rate then
  call('HSET', CONTROL, 'rate', whole(request.rate), 'period', whole(request.period))
else
  call('ZREMRANGEBYLEX', INDEX, '[' .. RATE_LOG, '(' .. RATE_LOG .. '\255')
end
announce('wake')
return 1
