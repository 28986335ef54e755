-- Adds a subscriber to the feed, or changes the states that it wants.

attach(request.name, request.states, request.version)
return 1
