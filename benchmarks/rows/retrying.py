"""Retrying all the incident's failures from a console, until the last one is queued."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from benchmarks import consoles
from benchmarks.drivers.incident import FAILING
from benchmarks.harness import Harness
from benchmarks.report import Table

_OURS, _SECONDS = "Jobsite", "seconds"


def retry_all(harness: Harness) -> Table:
    trials: dict[str, Callable[[], float]] = {}
    if harness.wants("jobsite"):
        trials[_OURS] = partial(_jobsite, consoles.incident(harness))
    if harness.wants("bull-board"):
        trials[consoles.BullBoard.label] = partial(_bull_board, consoles.BullBoard(harness))
    samples = harness.rounds(trials)
    if harness.wants("django-rq"):
        samples[consoles.DjangoRq.label] = [_django_rq(consoles.DjangoRq(harness, successes=0))]
    figures = {
        label: {_SECONDS: statistics.median(each), "least": min(each), "most": max(each)}
        for label, each in samples.items()
    }
    table = Table(f"Retry {harness.scaled(consoles.FAILURES):,} failures", figures)
    table.note = "django-rq takes so long that it runs once."
    table.ratio(_OURS, consoles.BullBoard.label, _SECONDS, "at most", 0.5)
    return table


def _jobsite(console: consoles.Jobsite) -> float:
    def retry() -> None:
        console.act_on_all("retry", "state:failure", console.failures)
        console.wait_for(console.failures, "queued", FAILING)

    seconds = _time(console, retry)
    with console.working(FAILING):
        return seconds


def _bull_board(console: consoles.BullBoard) -> float:
    console.driver.ask("failAll", console.failures)
    path = f"/api/queues/{FAILING}/retry/failed"
    return _time(console, lambda: console.visitor.send("PUT", path))


def _django_rq(console: consoles.DjangoRq) -> float:
    path = f"{console.failing_queue}requeue-all/"
    return _time(console, lambda: console.visitor.send("POST", path, {}, status=302))


def _time(console: consoles.Console, retry: Callable[[], object]) -> float:
    console.expect(console.failures, "failure", FAILING)
    console.visitor.close()
    start = time.perf_counter()
    retry()
    seconds = time.perf_counter() - start
    console.expect(0, "failure", FAILING)
    console.expect(console.failures, "queued", FAILING)
    return seconds
