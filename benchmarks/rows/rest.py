"""Jobs over REST in batches of 100, beside the Python peers through their own libraries."""

import contextlib
import http.client
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.drivers.common import ARGUMENT, NOOP, noop
from benchmarks.harness import Harness, Trial
from benchmarks.processes import BenchmarkError, Driver, Process, accepts, free_port
from benchmarks.report import RATE, Table, rate_table
from benchmarks.rows.enqueueing import enqueue_rate
from benchmarks.rows.running import run_rate
from benchmarks.systems import JOBSITE, PYTHON_PEERS, System
from queues.core import strict_json

_BATCH = 100
_JOBS = 30_000
_REST = replace(JOBSITE, label="Jobsite over REST")
_COMMAND = (sys.executable, "-m", "jobsite")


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


class _Client:
    def __init__(self, port: int, token: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def ask(self, method: str, path: str, body: object) -> Any:
        self.connection.request(method, f"/api/v1{path}", strict_json.encode(body), self._headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise BenchmarkError(f"{path} answered {content!r}")
        return content and strict_json.decode(content)

    def enqueue(self) -> None:
        jobs = [{"task": NOOP, "args": [ARGUMENT]} for _ in range(_BATCH)]
        self.ask("POST", "/jobs/batch", {"jobs": jobs})

    def work(self) -> None:
        claim = {"worker": "benchmark", "queues": ["default"], "limit": _BATCH}
        jobs = [
            {"id": job["id"], "token": job["token"], "result": noop(*job["args"])}
            for job in self.ask("POST", "/claims", claim)["items"]
        ]
        self.ask("POST", "/outcomes", {"jobs": jobs})


def _enqueue_rate(harness: Harness) -> float:
    batches = harness.scaled(_JOBS // _BATCH)
    with _serving(harness) as (trial, client):
        rate = _timed(client.enqueue, batches)
        trial.expect("queued", batches * _BATCH)
    return rate


def _run_rate(harness: Harness) -> float:
    batches = harness.scaled(_JOBS // _BATCH)
    with _serving(harness) as (trial, client):
        trial.producer.ask("in_bulk", batches * _BATCH)
        rate = _timed(client.work, batches)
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


@contextlib.contextmanager
def _serving(harness: Harness) -> Iterator[tuple[Trial, _Client]]:
    with harness.trial(JOBSITE) as trial:
        variables, port = {**trial.variables, "JOBSITE_SECRET_KEY": "benchmark"}, free_port()
        Driver([*_COMMAND, "migrate"], variables).output()
        token = Driver([*_COMMAND, "apitoken", "create", "benchmark"], variables).output().strip()
        with Process([*_COMMAND, "serve", "--port", str(port)], variables) as server:
            server.wait_until(lambda: accepts(port), "listen")
            client = _Client(port, token)
            with contextlib.closing(client.connection):
                client.ask("PUT", "/tasks", {"tasks": [{"name": NOOP}]})
                yield trial, client
