-- Counts a stream's members between each two neighbours of `instants`.

local prefix, instants, counts = request.prefix, request.instants, {}
-- Most members are recent, so from the end they are soon all accounted for.
local left = count_between(prefix, stamps[instants[1]], stamps[instants[#instants]])
for i = #instants, 3, -1 do
  counts[i - 1] = left > 0 and count_between(prefix, stamps[instants[i - 1]], stamps[instants[i]]) or 0
  left = left - counts[i - 1]
end
counts[1] = left
return counts
