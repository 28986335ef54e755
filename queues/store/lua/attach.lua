-- Adds a subscriber to the feed, or changes the states that it wants.

attach(request.name, request.states)
return 1
