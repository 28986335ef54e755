"""One REST request at a time, beside one enqueue call of the peers' own libraries."""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from benchmarks.drivers.common import ARGUMENT, NOOP, Mix
from benchmarks.harness import Harness, Trial
from benchmarks.processes import BenchmarkError
from benchmarks.report import Table
from benchmarks.rest_client import Client, serving
from benchmarks.rows.enqueueing import enqueue_rate
from benchmarks.systems import CELERY, JOBSITE, RQ, System

T = TypeVar("T")

_SMALL = "100 B"
# By column: the length of an argument, the queues, and the jobs.
_CASES = {
    _SMALL: (len(ARGUMENT), 1, 1000),
    "100 kB": (100_000, 1, 200),
    "200 queues": (len(ARGUMENT), 200, 400),
}
_LISTS = 10

# By line and column, milliseconds.
Times = dict[tuple[str, str], float]


def one_at_a_time(harness: Harness) -> Table:
    trials = {each.name: partial(_ours, harness) for each in harness.choose([JOBSITE])}
    trials |= {each.name: partial(_theirs, harness, each) for each in harness.choose([RQ, CELERY])}
    figures: dict[str, dict[str, float]] = {}
    for rounds in harness.rounds(trials).values():
        for line, column in rounds[0]:
            median = statistics.median(each[line, column] for each in rounds)
            figures.setdefault(line, {})[column] = median
    note = (
        "The mean of a round, with one `serve` process and one connection. The peers use no HTTP."
    )
    return Table("Single REST requests, ms", figures, note=note)


def _theirs(harness: Harness, peer: System) -> Times:
    rate = enqueue_rate(harness, peer, "one_by_one", _CASES[_SMALL][2])
    return {(f"{peer.label}: enqueue through its library", _SMALL): 1000 / rate}


def _ours(harness: Harness) -> Times:
    times: Times = {}
    with serving(harness) as (trial, client):
        _requests(trial, client, 10, 1, 10)  # to warm up
        for column, (length, queues, jobs) in _CASES.items():
            found = _requests(trial, client, length, queues, harness.scaled(jobs))
            times |= {(line, column): each for line, each in found.items()}
    return times


def _requests(
    trial: Trial, client: Client, length: int, queues: int, count: int
) -> dict[str, float]:
    """It leaves no job behind."""
    texts, ids = [text for text, _ in Mix(length=length).orders(count)], []
    names = ["default", *(f"q{number}" for number in range(1, queues))]

    def enqueue(number: int) -> None:
        job = {"task": NOOP, "args": [texts[number]], "queue_name": names[number % queues]}
        ids.append(client.ask("POST", "/jobs", job)["id"])

    def read(number: int) -> None:
        _expect(client.ask("GET", f"/jobs/{ids[number]}")["args"], [texts[number]])

    def wait(job_id: str) -> None:
        _expect(client.ask("GET", f"/jobs/{job_id}?wait=10")["result"], length)

    def listing(path: str, items: int) -> float:
        return _mean(lambda _: _expect(len(client.ask("GET", path)["items"]), items), range(_LISTS))

    times = {"Enqueue a job": _mean(enqueue, range(count)), "Read a job": _mean(read, range(count))}
    times["List 50 jobs"] = listing("/jobs?limit=50", min(count, 50))
    times["Find a job by its argument"] = listing(
        f"/jobs?q=%22{texts[-1][:9].replace(' ', '+')}%22", 1
    )
    times["List the queues"] = listing("/queues", min(queues, count))
    in_default = ids[::queues]
    times["Claim and finish a job, two requests"] = _mean(lambda _: client.work(1), in_default)
    times["Wait for a job that has ended"] = _mean(wait, in_default)
    client.ask("POST", "/actions", {"verb": "purge", "all": True})
    trial.server.wait_until(lambda: not client.ask("GET", "/jobs/count")["count"], "purge")
    return times


def _mean(request: Callable[[T], object], subjects: Iterable[T]) -> float:
    start = time.perf_counter()
    answers = list(map(request, subjects))
    return 1000 * (time.perf_counter() - start) / len(answers)


def _expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchmarkError(f"REST answered {found!r:.200}, not {wanted!r:.200}.")
