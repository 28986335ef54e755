-- Ends an attempt. The verdicts are those of queues.core.outcomes.

local function forget_error(extra)
  extra.error_attempt, extra.error_line, extra.kind, extra.fingerprint = nil, nil, nil, nil
end

local function record_end(key, job, outcome, error, summary)
  local extra, number = extra_of(job), job[ATTEMPTS]
  set_detail('attempt:' .. key .. ':' .. number, pack({outcome, job[HOLDER], job[STARTED_AT], job[RUN_TIME], error}))
  if number > ATTEMPTS_KEPT then remove_detail('attempt:' .. key .. ':' .. (number - ATTEMPTS_KEPT)) end
  extra.ended = number
  -- As for a lost attempt, below.
  if request.disowns and outcome ~= 'lost' then job[HOLDER] = '' end
  if summary then
    extra.error_attempt, extra.error_line, extra.fingerprint = number, summary[1], summary[3]
    extra.kind = summary[2] ~= '' and summary[2] or nil
  end
  return extra
end

local function settle_success(key, job, result)
  if result and result ~= '' then set_detail('result:' .. key, result) end
  local extra = job[EXTRA]
  if extra then
    forget_error(extra)
    extra.cancelling, extra.progress, extra.alone, extra.deferrals = nil, nil, nil, nil
  end
  enter(key, job, 'success')
end

local function settle_lost(key, job)
  job[RUN_TIME] = now - job[STARTED_AT]
  local extra = record_end(key, job, 'lost', LOST_ERROR, {LOST_LINE, LOST_KIND, LOST_FINGERPRINT})
  -- A Yerbie client that lets a job go says nothing about whether the job crashes processes.
  if string.find(job[HOLDER], YERBIE_HOLDER, 1, true) ~= 1 then extra.alone = true end
  -- Without its holder, a late outcome cannot be mistaken for the replay of an accepted one.
  job[HOLDER] = ''
  extra.losses = (extra.losses or 0) + 1
  if extra.losses >= request.max_deliveries then
    enter(key, job, 'failure')
    return 'failure'
  end
  enter_waiting(key, job, request.lost_to_back and now or job[DUE_AT])
  return 'lost'
end

local function settle(key, job, verdict, run_time, body, delay, summary)
  leave(key, job)
  local wait = job[STARTED_AT] - job[DUE_AT]
  job[RUN_TIME] = run_time or 0
  if verdict == 'success' then
    settle_success(key, job, body)
    return tally(job[TASK], verdict, wait, job[RUN_TIME])
  end

  local extra = extra_of(job)
  if extra.cancelling and verdict ~= 'failure' then verdict = 'cancelled' end
  extra.cancelling = nil
  if verdict == 'release' or verdict == 'defer' or verdict == 'snooze' then
    job[ATTEMPTS], extra.progress = job[ATTEMPTS] - 1, nil
    if verdict == 'defer' then extra.deferrals = (extra.deferrals or 0) + 1 end
    enter_waiting(key, job, verdict == 'release' and job[DUE_AT] or now + (delay or 0))
  elseif verdict == 'lost' then
    tally(job[TASK], settle_lost(key, job))
  elseif verdict == 'cancelled' then
    record_end(key, job, verdict, '')
    enter(key, job, verdict)
    tally(job[TASK], verdict)
  else
    record_end(key, job, 'failure', body, summary)
    extra.failures, extra.deferrals = (extra.failures or 0) + 1, nil
    if verdict == 'retry' then
      enter_waiting(key, job, now + (delay or 0))
    else
      enter(key, job, 'failure')
    end
    tally(job[TASK], verdict, wait, job[RUN_TIME])
  end
end
