"""How fast one producer stores jobs, with no worker running."""

from functools import partial

from benchmarks.harness import Harness
from benchmarks.report import RATE, Table, rate_table
from benchmarks.systems import (
    BULLMQ,
    DRAMATIQ,
    EMBEDDED,
    HUEY,
    JOBSITE,
    JOBSITE_DJANGO,
    PEERS,
    System,
)

_SINGLE_JOBS = 4000


def in_bulk(harness: Harness) -> Table:
    trials = {
        each.label: partial(_rate, harness, each, "in_bulk", each.jobs)
        for each in harness.choose([JOBSITE, EMBEDDED, *PEERS])
    }
    table = rate_table("Enqueue in bulk", harness.rounds(trials), JOBSITE)
    table.note = "Dramatiq, huey and Celery send a batch job by job."
    table.ratio(JOBSITE.label, BULLMQ.label, RATE, "at least", 4)
    return table


def one_by_one(harness: Harness) -> Table:
    trials = {
        each.label: partial(_rate, harness, each, "one_by_one", min(each.jobs, _SINGLE_JOBS))
        for each in harness.choose([JOBSITE, JOBSITE_DJANGO, EMBEDDED, *PEERS])
    }
    table = rate_table("Enqueue one by one", harness.rounds(trials), JOBSITE)
    table.ratio(JOBSITE.label, DRAMATIQ.label, RATE, "at least", 2)
    table.ratio(JOBSITE.label, HUEY.label, RATE, "above", 1)
    return table


def _rate(harness: Harness, system: System, request: str, jobs: int) -> float:
    count = harness.scaled(jobs)
    warm_up = count // 10
    with harness.trial(system) as trial:
        trial.producer.ask(request, warm_up)
        seconds: float = trial.producer.ask(request, count)
        trial.expect("queued", warm_up + count)
    return count / seconds
