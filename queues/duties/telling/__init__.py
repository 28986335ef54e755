"""Notifications and reports: hearing of jobs, closing runs, and delivering."""
