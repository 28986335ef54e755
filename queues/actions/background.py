"""What a web process does besides answering."""

from queues.actions import bulk
from queues.duties import standing


def keep_duties() -> None:
    """Start the schedules, retention, feeds and abandoned bulk actions, unless they run already."""
    standing.keep_in_background()
    bulk.keep_resuming()
