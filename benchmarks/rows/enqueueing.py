"""How fast one producer stores jobs, with no worker running."""

import contextlib
import os
import socket
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from benchmarks.harness import Harness, Trial
from benchmarks.report import RATE, Table, median_figures, rate_table
from benchmarks.systems import (
    BULLMQ,
    BULLMQ_PYTHON,
    DRAMATIQ,
    EMBEDDED,
    HUEY,
    JOBSITE,
    JOBSITE_DJANGO,
    PEERS,
    TASKIQ,
    System,
)

_BULK_JOBS = 30_000
_SINGLE_JOBS = 4000
_CALLERS = 100


def in_bulk(harness: Harness) -> Table:
    trials = {
        each.label: partial(enqueue_rate, harness, each, "in_bulk", min(each.jobs, _BULK_JOBS))
        for each in harness.choose([JOBSITE, EMBEDDED, *PEERS])
    }
    table = rate_table("Enqueue in bulk", harness.rounds(trials), JOBSITE)
    table.note = "Dramatiq, huey and Celery send a batch job by job."
    table.ratio(JOBSITE.label, BULLMQ.label, RATE, "at least", 4)
    return table


def one_by_one(harness: Harness) -> Table:
    trials = {
        each.label: partial(enqueue_rate, harness, each, "one_by_one", min(each.jobs, _SINGLE_JOBS))
        for each in harness.choose([JOBSITE, JOBSITE_DJANGO, EMBEDDED, *PEERS])
    }
    if harness.wants("ping"):
        trials["A bare PING"] = partial(_ping_rate, harness)
    table = rate_table("Enqueue one by one", harness.rounds(trials), JOBSITE)
    table.ratio(JOBSITE.label, DRAMATIQ.label, RATE, "at least", 2)
    table.ratio(JOBSITE.label, HUEY.label, RATE, "above", 1)
    return table


def from_coroutines(harness: Harness) -> Table:
    def rates(system: System) -> dict[str, float]:
        jobs = min(system.jobs, _BULK_JOBS)
        return {
            "one by one": enqueue_rate(harness, system, "one_by_one", _SINGLE_JOBS),
            f"{_CALLERS} at once": enqueue_rate(harness, system, "at_once", jobs, _CALLERS),
        }

    ours = replace(JOBSITE.having({"awaits": 1}), label="Jobsite, aenqueue")
    systems = harness.choose([ours, BULLMQ, BULLMQ_PYTHON, TASKIQ])
    samples = harness.rounds({each.label: partial(rates, each) for each in systems})
    return Table("Enqueue from coroutines, per second", median_figures(samples))


def _ping_rate(harness: Harness) -> float:
    """What a producer that sleeps until each answer would reach if jobs cost nothing."""
    count, address = harness.scaled(_SINGLE_JOBS), urlsplit(harness.server().url)
    with (
        socket.create_connection((address.hostname, address.port or 0)) as connection,
        _apart(harness.server().popen.pid, os.getpid()),
    ):
        start = time.perf_counter()
        for _ in range(count):
            connection.sendall(b"PING\r\n")
            connection.recv(16)
        return count / (time.perf_counter() - start)


def enqueue_rate(
    harness: Harness,
    system: System,
    request: str,
    jobs: int,
    *arguments: object,
    unique: bool = False,
) -> float:
    count = harness.scaled(jobs)
    warm_up = count // 10
    with harness.trial(system) as trial:
        trial.producer.ask(request, warm_up, *arguments)
        with apart(trial):
            seconds: float = trial.producer.ask(request, count, *arguments)
        # With unique keys, those of the warm-up came again and must have been refused.
        trial.expect("queued", count if unique else warm_up + count)
    return count / seconds


def apart(trial: Trial) -> contextlib.AbstractContextManager[None]:
    return _apart(trial.server.popen.pid, trial.producer.popen.pid)


@contextlib.contextmanager
def _apart(server: int, client: int) -> Iterator[None]:
    """Keep Redis off its client's core. A round trip on one core can take a third of the time,
    and the kernel would grant that to some systems by chance.
    """
    if sys.platform != "linux" or len(cores := os.sched_getaffinity(0)) < 2:
        yield
        return
    os.sched_setaffinity(server, {min(cores)})
    os.sched_setaffinity(client, cores - {min(cores)})
    try:
        yield
    finally:
        for pid in (server, client):
            os.sched_setaffinity(pid, cores)
