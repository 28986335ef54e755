"""The built-in OADA server: `local` within this process, and `asgi` over the network."""
