"""The REST API. A group of routes is a module in `routes`; see `endpoints` for how to write one."""
