"""The rows of the benchmark. A row takes the harness and returns a table with its targets."""

from collections.abc import Callable

from benchmarks.harness import Harness
from benchmarks.report import Table
from benchmarks.rows import enqueueing, latency, memory, running, yerbie

ROWS: dict[str, Callable[[Harness], Table]] = {
    "run": running.run_jobs,
    "bulk": enqueueing.in_bulk,
    "single": enqueueing.one_by_one,
    "latency": latency.when_idle,
    "lateness": latency.when_delayed,
    "memory": memory.bytes_per_job,
    "yerbie": yerbie.whole_cycle,
}
