"""What schedules and held-back jobs cost a worker that has nothing to run."""

import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import alone
from benchmarks.harness import Harness
from benchmarks.report import Table
from benchmarks.systems import JOBSITE
from queues import enqueue_many, set_limits
from queues.core.recurrence import Recurrence
from queues.scheduling import make_schedule
from queues.store import get_store, schedules
from queues.store.calls import together

# Two of the slowest polls.
_SECONDS = 10
_WORKER, _REDIS = "worker, % of a core", "Redis, % of a core"


def idle_cost(harness: Harness) -> Table:
    table = Table("An idle worker", {})
    if not (harness.wants(JOBSITE.name) and Path("/proc/self/schedstat").exists()):
        return table
    many, more = harness.scaled(10_000), harness.scaled(100_000)
    cases: dict[str, Callable[[], object]] = {
        "Nothing stored": lambda: None,
        f"{many:,} schedules": lambda: _add_schedules(many),
        f"{more:,} jobs held back by a limit": lambda: _hold_back(more),
    }
    for line, fill in cases.items():
        with alone.empty_store(harness):
            fill()
            table.figures[line] = _measure(harness)
        for column in (_WORKER, _REDIS):
            table.limit(line, column, "at most", 1)
    return table


def _add_schedules(count: int) -> None:
    job = alone.echo.prepare("")
    yearly = (Recurrence.checked(f"{n % 60} {n % 24} 29 2 *") for n in range(count))
    made = [make_schedule(f"number {n}", job, each, False) for n, each in enumerate(yearly)]
    get_store().run(together(map(schedules.put_schedule, made)))


def _hold_back(count: int) -> None:
    set_limits("default", rate=1, per=3600)
    enqueue_many(alone.echo.prepare("") for _ in range(count))


def _measure(harness: Harness) -> dict[str, float]:
    with alone.start_worker(harness) as worker:
        alone.echo.using(queue_name="first").enqueue("").wait(30)
        time.sleep(1)
        family = [pid for pid, _ in alone.family_of(worker.popen.pid)]
        watched = {_WORKER: family, _REDIS: [harness.server().popen.pid]}
        before = {name: _cpu_seconds(pids) for name, pids in watched.items()}
        seconds = _SECONDS * min(harness.options.scale, 1)
        time.sleep(seconds)
        return {
            name: 100 * (_cpu_seconds(watched[name]) - before[name]) / seconds for name in watched
        }


def _cpu_seconds(pids: list[int]) -> float:
    threads = (thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
