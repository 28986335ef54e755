"""Notifications and reports, which together are called rules."""
