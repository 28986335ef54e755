"""Yerbie's whole cycle over HTTP: each connection schedules, reserves and finishes in turn."""

import asyncio
import dataclasses
import itertools
import statistics
import sys
import time
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, NamedTuple

import uvloop

from benchmarks.drivers.common import ARGUMENT
from benchmarks.harness import Harness
from benchmarks.processes import PATIENCE, BenchmarkError, Process, accepts, free_port
from benchmarks.report import RATE, Table, rate_table
from benchmarks.systems import EMBEDDED, JOBSITE, System
from queues.core import strict_json


class _Load(NamedTuple):
    connections: int
    data: str


_OURS = dataclasses.replace(JOBSITE, label="Jobsite")
_CONNECTIONS = 64
_USUAL, _LARGE = _Load(_CONNECTIONS, ARGUMENT), ARGUMENT * 1000
# By column, with the most jobs to time.
_OTHER_LOADS = {
    "1 connection": (_Load(1, ARGUMENT), 1000),
    "1 connection, 100 kB": (_Load(1, _LARGE), 200),
    f"{_CONNECTIONS} connections, 100 kB": (_Load(_CONNECTIONS, _LARGE), 400),
}
_NOTE = "A job takes three requests. The views call the same store operations."
_VIEW = "Django view"
_POST = b"POST /jobs/%b HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%b"
# By name: the label, the kind of server, the system whose store it uses, and the jobs to time.
_SERVERS = {
    JOBSITE.name: (_OURS.label, "port", JOBSITE, 15_000),
    EMBEDDED.name: (EMBEDDED.label, "port", EMBEDDED, 10_000),
    "django-view": (_VIEW, "view", JOBSITE, 400),
    "bare-django-view": (f"{_VIEW} without middleware", "bare-view", JOBSITE, 800),
}


def whole_cycle(harness: Harness) -> Table:
    trials = {
        label: partial(_rate, harness, kind, system, jobs)
        for name, (label, kind, system, jobs) in _SERVERS.items()
        if harness.wants(name)
    }
    table = rate_table(
        f"Yerbie requests, {_CONNECTIONS} connections", harness.rounds(trials), _OURS
    )
    table.note = _NOTE
    table.ratio(_OURS.label, _VIEW, RATE, "at least", 25)
    return table


def other_loads(harness: Harness) -> Table:
    trials = {
        (label, column): partial(_rate, harness, kind, system, min(jobs, most), load)
        for name, (label, kind, system, jobs) in _SERVERS.items()
        if name in (JOBSITE.name, "django-view") and harness.wants(name)
        for column, (load, most) in _OTHER_LOADS.items()
    }
    figures: dict[str, dict[str, float]] = {}
    for (label, column), rates in harness.rounds(trials).items():
        figures.setdefault(label, {})[column] = statistics.median(rates)
    return Table("Yerbie requests per second, under other loads", figures, note=_NOTE)


def _rate(harness: Harness, kind: str, system: System, jobs: int, load: _Load = _USUAL) -> float:
    harness.server(embedded=system.embedded).flush()
    port, count = free_port(), harness.scaled(jobs)
    command = [sys.executable, "-m", "benchmarks.drivers.yerbie_app", kind, str(port)]
    with Process(command, harness.variables(system)) as server:
        server.wait_until(lambda: accepts(port), "listen")
        uvloop.run(_cycle(port, count // 10, load))
        return 3 * count / uvloop.run(_cycle(port, count, load))


async def _cycle(port: int, count: int, load: _Load) -> float:
    """The seconds that `count` jobs took. Every one has to be reported finished, once."""
    loop, numbers = asyncio.get_running_loop(), iter(range(count))
    finished: list[str] = []
    clients = [_Client(_calls(numbers, load.data, finished)) for _ in range(load.connections)]
    for client in clients:
        await loop.create_connection(itertools.repeat(client).__next__, "127.0.0.1", port)
    start = time.perf_counter()
    for client in clients:
        client.go_on(None)
    await asyncio.wait_for(asyncio.gather(*(client.done for client in clients)), PATIENCE)
    seconds = time.perf_counter() - start
    if sorted(finished, key=str) != sorted(map(str, range(count))):
        raise BenchmarkError(f"Of {count} jobs, {len(set(finished))} were finished.")
    return seconds


def _calls(numbers: Iterator[int], data: str, finished: list[str]) -> Generator[bytes, Any, None]:
    for number in numbers:
        body = strict_json.encode({"jobData": data, "queue": "q", "jobToken": str(number)})
        yield _POST % (b"schedule", len(body), body)
        job = yield _POST % (b"reserve/q", 0, b"")
        if job["jobData"] != data:
            raise BenchmarkError(f"Reserving gave {job!r:.200}.")
        answer = yield _POST % (b"finished/" + job["jobToken"].encode(), 0, b"")
        finished.append(answer["jobToken"])


class _Client(asyncio.Protocol):
    """Far lighter than an HTTP library, since it shares the cores with what it measures."""

    def __init__(self, calls: Generator[bytes, Any, None]) -> None:
        self._calls, self._received = calls, b""
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, _, body = self._received.partition(b"\r\n\r\n")
        if body and not head.startswith(b"HTTP/1.1 200"):
            self._transport.close()
            self.done.set_exception(BenchmarkError(f"The server answered {self._received!r}"))
        elif body.endswith(b"}"):
            self._received = b""
            self.go_on(strict_json.decode(body))

    def go_on(self, answer: object) -> None:
        try:
            self._transport.write(self._calls.send(answer))
        except StopIteration:
            self._transport.close()
            self.done.set_result(None)
        except BenchmarkError as error:
            self.done.set_exception(error)
