"""How fast one worker process empties a full queue."""

import sys
import time
from functools import partial

from benchmarks.harness import Harness, Trial
from benchmarks.processes import Process
from benchmarks.report import RATE, Table, rate_table
from benchmarks.systems import (
    BULLMQ,
    EMBEDDED,
    HUEY_GEVENT,
    JOBSITE,
    JOBSITE_ASYNC,
    PEERS,
    PYTHON_PEERS,
    System,
)

# The clock starts when this share has finished, which leaves out start-up and Node's compiling.
WARM_UP = 0.2


def run_jobs(harness: Harness) -> Table:
    systems = harness.choose([JOBSITE, JOBSITE_ASYNC, EMBEDDED, *PEERS, HUEY_GEVENT])
    rates = harness.rounds({each.label: partial(run_rate, harness, each) for each in systems})
    table = rate_table("Run jobs", rates, JOBSITE)
    measured = [peer.label for peer in (*PYTHON_PEERS, HUEY_GEVENT) if peer.label in rates]
    fastest = max(measured, key=lambda label: table.figures[label][RATE], default="Python peers")
    for ours in (JOBSITE, JOBSITE_ASYNC):
        table.ratio(ours.label, BULLMQ.label, RATE, "at least", 2)
        table.ratio(ours.label, fastest, RATE, "at least", 10)
    return table


def run_rate(harness: Harness, system: System) -> float:
    count = harness.scaled(system.jobs)
    with harness.trial(system) as trial:
        trial.producer.ask("in_bulk", count)
        with trial.worker() as worker:
            rate = drain_rate(trial, worker, count)
        trial.verify_finished(count)
    return rate


def drain_rate(trial: Trial, worker: Process, count: int) -> float:
    """Jobs per second, by the results that reach the store, until it has `count` of them."""
    readings = [(time.perf_counter(), 0)]

    def has_finished(wanted: float) -> bool:
        finished: int = trial.producer.ask("finished")
        readings.append((time.perf_counter(), finished))
        return finished >= wanted

    worker.wait_until(lambda: has_finished(count * WARM_UP), "its first results", 0.01)
    start, warm = readings[-1]
    if warm >= count:
        print(f"  {trial.system.label} is faster than shown. Raise --scale.", file=sys.stderr)
        start, warm = readings[-2]

    def is_done() -> bool:
        # Asking takes time from the worker, so it is rare until the end is near.
        at, finished = readings[-1]
        if finished > warm:
            time.sleep(min((count - finished) * (at - start) / (finished - warm) / 2, 0.1))
        return has_finished(count)

    worker.wait_until(is_done, f"{count} results", 0.001)
    return (count - warm) / (readings[-1][0] - start)
