"""The bridge between an OADA tree and a service's queue. docs/architecture.md explains it."""
