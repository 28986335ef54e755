"""The `jobs` command. `verbs` has its arguments, and names the function that does each verb."""
