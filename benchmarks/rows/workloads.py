"""Jobs that do more than nothing, through one worker process with its default flags."""

import asyncio
import logging
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import alone
from benchmarks.harness import Harness
from benchmarks.processes import Process, free_port
from benchmarks.report import Table
from benchmarks.systems import JOBSITE
from queues import BatchJob, enqueue_many, task
from queues.core.options import PreparedJob

_TEXT = "x" * 100
_IMPORT = ("--import", __name__)


@task
def use_logging() -> None:
    for number in range(3):
        logging.getLogger(__name__).info("line %s", number)


@task
def fail() -> None:
    raise ValueError("It always fails.")


@task
def query() -> int:
    from django.db import connection

    with connection.cursor() as cursor:
        return int(cursor.execute("SELECT 1").fetchone()[0])


@task
def sleep() -> None:
    time.sleep(0.01)


@task
async def asleep() -> None:
    await asyncio.sleep(0.01)


@task(timeout=30)
def timed() -> None:
    pass


@task(isolate=True)
def isolated() -> None:
    pass


@task(batch=100, batch_wait=0.01)
def batched(jobs: list[BatchJob]) -> None:
    pass


class _Workload(NamedTuple):
    jobs: int
    make: Callable[[int], PreparedJob]
    is_far: bool = False


_WORKLOADS = {
    "Nothing": _Workload(50_000, lambda n: alone.echo.prepare(_TEXT)),
    "With a timeout": _Workload(50_000, lambda n: timed.prepare()),
    "Mixed priorities": _Workload(
        50_000, lambda n: alone.echo.using(priority=n % 21 - 10).prepare(_TEXT)
    ),
    "200 queues": _Workload(
        50_000, lambda n: alone.echo.using(queue_name=f"q{n % 200}").prepare(_TEXT)
    ),
    "Unique keys": _Workload(30_000, lambda n: alone.echo.using(unique=True).prepare(str(n))),
    "A store 1 ms away": _Workload(50_000, lambda n: alone.echo.prepare(_TEXT), is_far=True),
    "100 kB of arguments": _Workload(2000, lambda n: alone.echo.prepare(_TEXT * 1000)),
    "Three updates": _Workload(20_000, lambda n: alone.chatter.prepare(3)),
    "Three calls of `logging`": _Workload(10_000, lambda n: use_logging.prepare()),
    "Failing": _Workload(10_000, lambda n: fail.prepare()),
    "Failing once, then retried": _Workload(10_000, lambda n: alone.flaky.prepare()),
    "An SQLite query on a new connection": _Workload(5000, lambda n: query.prepare()),
    "Sleeping 10 ms on 8 threads": _Workload(1000, lambda n: sleep.prepare()),
    "Sleeping 10 ms in 100 async slots": _Workload(10_000, lambda n: asleep.prepare()),
    "In batches of 100": _Workload(50_000, lambda n: batched.prepare(n)),
    "Isolated": _Workload(10_000, lambda n: isolated.prepare()),
}


def other_jobs(harness: Harness) -> Table:
    table = Table("Other sorts of job", {})
    if not harness.wants(JOBSITE.name):
        return table
    # Several threads cannot turn a new SQLite file to WAL at once.
    with Process(
        [sys.executable, "-m", "jobsite", "migrate"], harness.variables(JOBSITE)
    ) as migrate:
        migrate.popen.wait()
    port, target = free_port(), harness.server().url.rpartition(":")[2]
    with Process([sys.executable, "-m", "benchmarks.drivers.distance", str(port), target]) as relay:
        relay.wait_until(lambda: "listening" in relay.output(), "listen")
        for line, workload in _WORKLOADS.items():
            url = f"redis://127.0.0.1:{port if workload.is_far else target}"
            with alone.empty_store(harness):
                table.figures[line] = _measure(harness, workload, url)
    return table


def _measure(harness: Harness, workload: _Workload, url: str) -> dict[str, float]:
    total, start = harness.scaled(workload.jobs), time.perf_counter()
    enqueue_many(map(workload.make, range(total)))
    enqueued = total / (time.perf_counter() - start)
    with alone.start_worker(harness, *_IMPORT, JOBSITE_REDIS_URL=url) as worker:
        worker.wait_until(lambda: "is ready" in worker.output(), "start", 0.001)
        start = time.perf_counter()
        worker.wait_until(lambda: alone.count("success", "failure") == total, "the end", 0.03)
        ran = total / (time.perf_counter() - start)
        if (alone.count("failure") > 0) != (workload.make(0).template.task == fail.name):
            raise worker.failure("had the wrong outcomes")
    return {"enqueued in bulk, per second": enqueued, "run, per second": ran}
