-- Forgets that each pair's second job depends on its first.

for _, pair in ipairs(request.pairs) do remove_member(FOLLOWERS .. pair[1] .. pair[2]) end
flush()
return 1
