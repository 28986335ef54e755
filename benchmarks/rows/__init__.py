"""The rows of the benchmark. A row takes the harness and returns a table with its targets."""

from collections.abc import Callable

from benchmarks.harness import Harness
from benchmarks.report import Table
from benchmarks.rows import (
    commands,
    django_tasks,
    enqueueing,
    growth,
    idle,
    latency,
    memory,
    oada_jobs,
    operating,
    pages,
    rest,
    rest_requests,
    retrying,
    running,
    searching,
    soak,
    starting,
    waiting,
    watching,
    workloads,
    yerbie,
)

ROWS: dict[str, Callable[[Harness], Table]] = {
    "run": running.run_jobs,
    "bulk": enqueueing.in_bulk,
    "single": enqueueing.one_by_one,
    "aenqueue": enqueueing.from_coroutines,
    "latency": latency.when_idle,
    "lateness": latency.when_delayed,
    "wait": waiting.for_a_result,
    "start": starting.of_processes,
    "up": starting.of_everything,
    "django-tasks": django_tasks.each_backend,
    "memory": memory.bytes_per_job,
    "rest-enqueue": rest.enqueue_in_batches,
    "rest-run": rest.run_in_batches,
    "rest-single": rest_requests.one_at_a_time,
    "yerbie": yerbie.whole_cycle,
    "yerbie-loads": yerbie.other_loads,
    "commands": commands.start_to_end,
    "oada-jobs": oada_jobs.link_to_filed,
    "oada-requests": oada_jobs.single_requests,
    "workloads": workloads.run_each,
    "workloads-enqueue": workloads.enqueue_each,
    "idle": idle.idle_cost,
    "growth": growth.at_ten_times,
    "soak": soak.flat_memory,
    "pages": pages.load_times,
    "console": operating.every_page_and_action,
    "retry": retrying.retry_all,
    "search": searching.by_argument,
    "live": watching.open_consoles,
    "holds": searching.holds,
}
# These take long, and run only when they are named.
ON_REQUEST = ("growth", "soak", "holds")
