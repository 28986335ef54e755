"""Open consoles: how soon a change reaches their sockets, and what they cost Redis."""

import asyncio
import contextlib
import json
import random
import re
import statistics
import time
from functools import partial
from typing import NamedTuple

import uvloop
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Origin

from benchmarks import consoles
from benchmarks.browsing import attributes
from benchmarks.drivers.incident import QUEUES
from benchmarks.harness import Harness
from benchmarks.processes import PATIENCE
from benchmarks.report import Table

_VIEWERS = {"1 console": 1, "200 consoles": 200}
_QUEUE = QUEUES[-1]
_QUEUED = re.compile(rf'{_QUEUE}[^"]*state:queued">([\d,]+)<')
_SECONDS, _CHANGES = 4, 20
_COMMANDS = "Redis commands per second"


class _Sample(NamedTuple):
    delays: list[float]  # ms, for each change at each viewer
    commands: float
    cpu: float


def open_consoles(harness: Harness) -> Table:
    table = Table("Open consoles", {})
    if not harness.wants("jobsite"):
        return table
    console = consoles.million(harness)
    trials = {label: partial(_trial, console, count) for label, count in _VIEWERS.items()}
    for label, samples in harness.rounds(trials).items():
        delays = [delay for sample in samples for delay in sample.delays]
        table.figures[label] = {
            "delay p50, ms": statistics.median(delays),
            "longest, ms": max(delays),
            _COMMANDS: statistics.median(sample.commands for sample in samples),
            "Redis CPU, %": statistics.median(sample.cpu for sample in samples) * 100,
        }
        table.limit(label, "longest, ms", "at most", 500, " ms")
    one, many = _VIEWERS
    # The window may catch one tick more or fewer, which is 5%.
    table.ratio(many, one, _COMMANDS, "at most", 1.05)
    return table


def _trial(console: consoles.Jobsite, viewers: int) -> _Sample:
    console.visitor.close()
    topics = attributes(console.visitor.get("/"), 'data-live="([^"]*)"')
    sample = uvloop.run(asyncio.wait_for(_watch(console, topics, viewers), PATIENCE))
    console.act_on_all("purge", f"queue:{_QUEUE} state:queued", _CHANGES)
    console.wait_for(0, "queued", _QUEUE)
    return sample


async def _watch(console: consoles.Jobsite, topics: list[str], viewers: int) -> _Sample:
    host, cookie = console.visitor.host, {"Cookie": console.visitor.cookie}
    opening = partial(connect, origin=Origin(f"http://{host}"), additional_headers=cookie)
    async with contextlib.AsyncExitStack() as stack:
        sockets = [
            await stack.enter_async_context(opening(f"ws://{host}/live/", proxy=None))
            for _ in range(viewers)
        ]
        for socket in sockets:
            await socket.send(json.dumps({"topics": topics}))
        for socket in sockets:
            await socket.recv()
        readers = [asyncio.create_task(_arrivals(socket)) for socket in sockets]
        await asyncio.sleep(0.5)
        before, start = _spent(console), time.monotonic()
        changes = await _change(console)
        await asyncio.sleep(start + _SECONDS - time.monotonic())
        after, seconds = _spent(console), time.monotonic() - start
        delays = [
            (arrived - changed) * 1000
            for arrivals in await asyncio.gather(*readers)
            for changed, arrived in zip(changes, arrivals, strict=True)
        ]
    return _Sample(delays, (after[0] - before[0]) / seconds, (after[1] - before[1]) / seconds)


async def _change(console: consoles.Jobsite) -> list[float]:
    """Enqueues jobs, in step with no timer, and returns when each was sent."""
    start, chance, changes = time.monotonic(), random.Random(0), []
    for offset in sorted(chance.uniform(0, _SECONDS) for _ in range(_CHANGES)):
        await asyncio.sleep(start + offset - time.monotonic())
        changes.append(time.monotonic())
        console.driver.ask("add", _QUEUE, "queued", 1)
    return changes


async def _arrivals(socket: ClientConnection) -> list[float]:
    """When the overview's count first showed each of the new jobs."""
    arrivals: list[float] = []
    while len(arrivals) < _CHANGES:
        await socket.send("{}")
        if found := _QUEUED.search(str(await socket.recv())):
            arrivals += [time.monotonic()] * (int(found[1]) - len(arrivals))
    return arrivals


def _spent(console: consoles.Jobsite) -> tuple[int, float]:
    info = console.redis.client.info()
    return info["total_commands_processed"], info["used_cpu_sys"] + info["used_cpu_user"]
