"""How soon an idle worker starts a job that has just come, or has just become due."""

import random
import statistics
from collections.abc import Iterable
from functools import partial

from benchmarks.harness import Harness
from benchmarks.report import Table, percentile
from benchmarks.systems import (
    BULLMQ,
    BULLMQ_PYTHON,
    CELERY,
    DRAMATIQ,
    EMBEDDED,
    HUEY,
    JOBSITE,
    JOBSITE_ASYNC,
    PEERS,
    System,
)

_PROBES = 400
WARM_UP = 10
# Seconds between two jobs: long enough to fall idle, and in step with no one's timer.
_PAUSES = (0.003, 0.009)
_DELAY = 0.2


def when_idle(harness: Harness) -> Table:
    systems = [JOBSITE, JOBSITE_ASYNC, EMBEDDED, *PEERS]
    table = _table(harness, "Enqueue to start when idle, ms", systems, 0)
    for ours in (JOBSITE, JOBSITE_ASYNC):
        for column in ("p50", "p99"):
            table.ratio(ours.label, BULLMQ_PYTHON.label, column, "at most", 1)
    return table


def when_delayed(harness: Harness) -> Table:
    systems = [JOBSITE, JOBSITE_ASYNC, EMBEDDED, BULLMQ, BULLMQ_PYTHON, DRAMATIQ, HUEY, CELERY]
    table = _table(harness, "Lateness of a delayed job, ms", systems, _DELAY)
    table.note = "Below zero is early. RQ and taskiq need a scheduler process for this."
    for ours in (JOBSITE, JOBSITE_ASYNC):
        table.limit(ours.label, "p50", "at most", 3, " ms")
        table.limit(ours.label, "p99", "at most", 10, " ms")
        table.limit(ours.label, "least", "at least", 0, " ms")
    return table


def _table(harness: Harness, title: str, systems: Iterable[System], delay: float) -> Table:
    trials = {
        each.label: partial(_waits, harness, each, delay)
        for each in harness.choose(systems, idle=True)
    }
    figures = {
        label: {
            "p50": statistics.median(percentile(waits, 0.5) for waits in rounds),
            "p99": statistics.median(percentile(waits, 0.99) for waits in rounds),
            "least": min(map(min, rounds)),
            "most": max(map(max, rounds)),
        }
        for label, rounds in harness.rounds(trials).items()
    }
    return Table(title, figures)


def pauses(harness: Harness) -> list[float]:
    """The seconds before each job, of which the first WARM_UP do not count."""
    chance = random.Random(0)
    return [chance.uniform(*_PAUSES) for _ in range(WARM_UP + harness.scaled(_PROBES))]


def _waits(harness: Harness, system: System, delay: float) -> list[float]:
    """In milliseconds, as each job measured it on its first line."""
    between = pauses(harness)
    with harness.trial(system) as trial, trial.worker() as worker:
        trial.producer.ask("probes", [0], 0)
        trial.wait_for(worker, 1)
        trial.producer.ask("probes", between, delay)
        trial.wait_for(worker, 1 + len(between))
        return [seconds * 1000 for seconds in trial.producer.ask("results", 1)[1 + WARM_UP :]]
