"""Jobs over REST in batches of 100, beside the Python peers through their own libraries."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.drivers.common import ARGUMENT, NOOP
from benchmarks.harness import Harness
from benchmarks.report import RATE, Table, rate_table
from benchmarks.rest_client import Client, serving
from benchmarks.rows.enqueueing import enqueue_rate
from benchmarks.rows.running import run_rate
from benchmarks.systems import JOBSITE, PYTHON_PEERS, System

_BATCH = 100
_JOBS = 30_000
_REST = replace(JOBSITE, label="Jobsite over REST")


def enqueue_in_batches(harness: Harness) -> Table:
    def native(peer: System) -> float:
        return enqueue_rate(harness, peer, "in_bulk", peer.jobs)

    return _beside_peers(harness, f"Enqueue over REST, {_BATCH} a request", _enqueue_rate, native)


def run_in_batches(harness: Harness) -> Table:
    title = f"Claim and finish over REST, {_BATCH} a request"
    return _beside_peers(harness, title, _run_rate, partial(run_rate, harness))


def _beside_peers(
    harness: Harness,
    title: str,
    ours: Callable[[Harness], float],
    theirs: Callable[[System], float],
) -> Table:
    peers = harness.choose(PYTHON_PEERS)
    trials = {each.label: partial(ours, harness) for each in harness.choose([_REST])}
    trials |= {peer.label: partial(theirs, peer) for peer in peers}
    table = rate_table(title, harness.rounds(trials), _REST)
    table.note = "One `serve` process, and one client that waits for each answer."
    labels = (peer.label for peer in peers)
    fastest = max(labels, key=lambda label: table.figures[label][RATE], default="Python peers")
    table.ratio(_REST.label, fastest, RATE, "above", 1)
    return table


def _enqueue(client: Client) -> None:
    jobs = [{"task": NOOP, "args": [ARGUMENT]} for _ in range(_BATCH)]
    client.ask("POST", "/jobs/batch", {"jobs": jobs})


def _enqueue_rate(harness: Harness) -> float:
    batches = harness.scaled(_JOBS // _BATCH)
    with serving(harness) as (trial, client):
        rate = _timed(partial(_enqueue, client), batches)
        trial.expect("queued", batches * _BATCH)
    return rate


def _run_rate(harness: Harness) -> float:
    batches = harness.scaled(_JOBS // _BATCH)
    with serving(harness) as (trial, client):
        trial.producer.ask("in_bulk", batches * _BATCH)
        rate = _timed(partial(client.work, _BATCH), batches)
        trial.verify_finished(batches * _BATCH)
    return rate


def _timed(batch: Callable[[], None], batches: int) -> float:
    """Jobs per second. The first tenth warms up."""
    for _ in range(warm_up := batches // 10):
        batch()
    start = time.perf_counter()
    for _ in range(batches - warm_up):
        batch()
    return (batches - warm_up) * _BATCH / (time.perf_counter() - start)
