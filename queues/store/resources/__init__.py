"""The resources of the built-in OADA server. docs/oada-server.md says how they are kept."""
