"""Notifications and reports, which together are called rules.

Only notifications have `tallies`, and only reports have `columns` and `runs`.
"""
