"""The verbs of the `jobs` command. Each module adds its own to the parser."""
