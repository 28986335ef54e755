"""The built-in OADA server: `local` within this process, and `application` over the network."""
