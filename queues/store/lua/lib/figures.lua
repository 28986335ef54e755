-- Attempts are counted into TALLY for the current minute. The first write of a later minute
-- folds it into FIGURES, which has a member per series and period.

local tallies = {}
local BUCKETS_PER_LOG = BUCKETS_PER_DOUBLING / math.log(2)
local log, floor = math.log, math.floor

local function tally(task, outcome, wait, run)
  local sums = tallies[task]
  if not sums then
    sums = {counts = {run = 0, wait = 0}, run = {}, wait = {}}
    tallies[task] = sums
  end
  local counts = sums.counts
  counts[outcome] = (counts[outcome] or 0) + 1
  if not run then return end
  if wait < 1 then wait = 1 end
  if run < 1 then run = 1 end
  counts.run, counts.wait = counts.run + run, counts.wait + wait
  local run_bucket, wait_bucket = floor(log(run) * BUCKETS_PER_LOG), floor(log(wait) * BUCKETS_PER_LOG)
  sums.run[run_bucket] = (sums.run[run_bucket] or 0) + 1
  sums.wait[wait_bucket] = (sums.wait[wait_bucket] or 0) + 1
end

local function add_sums(target, source)
  for name, value in pairs(source) do
    if type(value) == 'table' then
      target[name] = add_sums(target[name] or {}, value)
    else
      target[name] = (target[name] or 0) + value
    end
  end
  return target
end

local function add_to_period(base, period, sums, kept)
  local score = whole(base + period)
  local stored = call('ZRANGEBYSCORE', FIGURES, score, score)[1]
  if stored then
    call('ZREM', FIGURES, stored)
    sums = add_sums(cmsgpack.unpack(stored)[2], sums)
  end
  call('ZADD', FIGURES, score, pack({base + period, sums}))
  call('ZREMRANGEBYSCORE', FIGURES, whole(base), whole(base + period - kept))
end

-- `by_task` maps each task to its sums. The queue's own sums go under the empty name.
local function add_minute(minute, by_task, days_kept)
  local of_queue = {}
  for _, sums in pairs(by_task) do add_sums(of_queue, sums) end
  for _, series in ipairs(series_list()) do
    local base, minutes, per_task, kept = unpack(series)
    add_to_period(base, floor(minute / minutes), per_task and by_task or {[''] = of_queue}, kept or days_kept)
  end
end

local function fold_tally(minute, days_kept)
  local fields, by_task = call('HGETALL', TALLY), {}
  for i = 1, #fields, 2 do
    local name, task = string.match(fields[i], '^(%S+) (.+)$')
    if task then
      by_task[task] = by_task[task] or {}
      by_task[task][name] = tonumber(fields[i + 1])
    end
  end
  if next(by_task) then add_minute(minute, by_task, days_kept) end
  call('DEL', TALLY)
end

local function flush_figures(days_kept)
  if not next(tallies) then return end
  local minute, counting = floor(now / 60000000), tonumber(call('HGET', TALLY, 'minute'))
  if counting ~= minute then
    if counting then fold_tally(counting, days_kept) end
    call('HSET', TALLY, 'minute', whole(minute))
  end
  for task, sums in pairs(tallies) do
    local of_task = ' ' .. task
    for name, count in pairs(sums.counts) do
      call('HINCRBY', TALLY, name .. of_task, whole(count))
    end
    for bucket, count in pairs(sums.run) do
      call('HINCRBY', TALLY, 'run' .. whole(bucket) .. of_task, whole(count))
    end
    for bucket, count in pairs(sums.wait) do
      call('HINCRBY', TALLY, 'wait' .. whole(bucket) .. of_task, whole(count))
    end
  end
end
