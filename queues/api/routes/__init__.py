"""To add a group of routes, write a module like these and list it here."""

from queues.api.routes import (
    bulk,
    enqueueing,
    jobs,
    notifications,
    queues,
    reports,
    schedules,
    services,
    tokens,
    workers,
    working,
)

# A path is matched in this order, so /jobs/batch has to come before /jobs/{job_id}.
ALL = [
    each.routes
    for each in (
        enqueueing,
        jobs,
        bulk,
        queues,
        schedules,
        working,
        workers,
        tokens,
        notifications,
        reports,
        services,
    )
]
