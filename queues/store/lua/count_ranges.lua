-- Counts a stream's members between each two neighbours of `instants`.

local counts = {}
for i = 2, #request.instants do
  counts[i - 1] = count_between(request.prefix, stamps[request.instants[i - 1]], stamps[request.instants[i]])
end
return counts
