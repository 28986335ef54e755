"""Jobs that do more than nothing, beside each peer that has the feature."""

import re
import statistics
import sys
from collections.abc import Callable, Iterable
from functools import partial

from benchmarks.drivers import jobs
from benchmarks.drivers.common import Mix
from benchmarks.harness import Harness, Trial
from benchmarks.processes import Process
from benchmarks.report import RATIO, Table
from benchmarks.rows.enqueueing import enqueue_rate
from benchmarks.rows.running import WARM_UP, drain_rate
from benchmarks.systems import BULLMQ, JOBSITE, System
from benchmarks.workloads import SYSTEMS, WORKLOADS, Workload

_OURS = "Jobsite"
_COLUMNS = {each.name: each.label for each in SYSTEMS} | {
    JOBSITE.name: _OURS,
    BULLMQ.name: "BullMQ",
}


def enqueue_each(harness: Harness) -> Table:
    def rate(system: System, mix: Mix) -> float:
        return enqueue_rate(harness, system, "in_bulk", system.jobs, *mix, unique=mix.unique)

    workloads = [each for each in WORKLOADS if each.enqueues_differently]
    title = "Other sorts of job, enqueued in bulk per second"
    return _table(harness, title, workloads, rate, in_rounds=True)


def run_each(harness: Harness) -> Table:
    def rate(system: System, mix: Mix) -> float:
        return _run_rate(harness, system, mix)

    return _table(harness, "Other sorts of job, run per second", WORKLOADS, rate)


def _table(
    harness: Harness,
    title: str,
    workloads: Iterable[Workload],
    measure: Callable[[System, Mix], float],
    in_rounds: bool = False,
) -> Table:
    table = Table(title, {}, note="The ratio is to the fastest peer.", columns=[*_COLUMNS.values()])
    # As in --set workloads.only=sleep
    only = str(harness.options.settings.get("workloads", {}).get("only", ""))
    harness.offered.add("workloads")
    for workload in workloads:
        if not re.search(only, workload.label, re.IGNORECASE):
            continue
        print(f"  {workload.label}", file=sys.stderr)
        trials = {
            _COLUMNS[system.name]: partial(measure, system, workload.mix)
            for system in harness.choose(workload.systems)
        }
        if in_rounds:
            line = {name: statistics.median(each) for name, each in harness.rounds(trials).items()}
        else:
            line = {name: trial() for name, trial in trials.items()}
        if _OURS in line and len(line) > 1:
            line[RATIO] = line[_OURS] / max(line[name] for name in line if name != _OURS)
        if line:
            table.figures[workload.label] = line
    return table


def _run_rate(harness: Harness, system: System, mix: Mix) -> float:
    count = harness.scaled(system.jobs)
    with harness.trial(system) as trial:
        # First attempts finish nothing, so the clock would start after them but for plain jobs.
        plain = round(count * WARM_UP) if mix.task == jobs.FLAKY else 0
        if plain:
            trial.producer.ask("in_bulk", plain)
        trial.producer.ask("in_bulk", count - plain, *mix)
        with trial.worker() as worker:
            rate = drain_rate(trial, worker, count)
            if mix.task in (jobs.LOGGING, jobs.UPDATES):
                _verify_log(trial, worker, count)
        trial.verify_finished(count, jobs.ERROR if mix.task == jobs.FAIL else mix.length)
    return rate


def _verify_log(trial: Trial, worker: Process, count: int) -> None:
    """The lines are stored with the job or, where a system has no such log, in its output."""
    if (stored := trial.producer.ask("last_log")) is None:
        is_whole = worker.output().count(jobs.LINE) == count * jobs.LINES
    else:
        is_whole = stored.count(jobs.LINE) == jobs.LINES
    if not is_whole:
        raise worker.failure("did not keep each line of the log")
