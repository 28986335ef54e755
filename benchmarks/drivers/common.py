"""The jobs that every system runs, and the producer that answers the benchmark's requests."""

import asyncio
import contextlib
import inspect
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

SETTINGS = json.loads(os.environ.get("BENCHMARK_SETTINGS", "{}"))
URL = os.environ.get("BENCHMARK_REDIS_URL", "")
# Where a result is a key of its own, results get a database to themselves, to be counted at once.
RESULTS_URL = f"{URL}/1"

NOOP, PROBE = "benchmark.tasks.noop", "benchmark.tasks.probe"
ARGUMENT = "x" * 100


def noop(text: str) -> int:
    return len(text)


async def anoop(text: str) -> int:
    return len(text)


def probe(text: str) -> float:
    """The seconds since the instant in its argument."""
    return time.time() - float(text)


async def aprobe(text: str) -> float:
    return time.time() - float(text)


@dataclass
class Producer:
    """Each function may be a coroutine function. A handle is whatever `result` needs."""

    enqueue: Callable[[str, str], Any]  # task and argument, to a handle
    result: Callable[[Any], Any]
    queued: Callable[[], Any]
    finished: Callable[[], Any]  # how many results are stored
    enqueue_many: Callable[[list[str]], Any] | None = None  # arguments of NOOP, to handles
    enqueue_at: Callable[[str, float], Any] | None = None  # argument of PROBE, and when it is due
    handles: list[Any] = field(default_factory=list)

    def serve(self) -> None:
        """Answer each line of JSON, `[request, *arguments]`, with one."""
        if inspect.iscoroutinefunction(self.enqueue):
            import uvloop

            with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
                runner.run(self._serve())
        else:
            # Nothing in it suspends, and a library that blocks should not find a running loop.
            with contextlib.suppress(StopIteration):
                self._serve().send(None)

    async def _serve(self) -> None:
        for line in sys.stdin:
            request, *arguments = json.loads(line)
            print(json.dumps(await _settled(getattr(self, request)(*arguments))), flush=True)

    def forget(self) -> None:
        self.handles = []

    async def one_by_one(self, count: int) -> float:
        enqueue, keep = self.enqueue, self.handles.append
        start = time.perf_counter()
        if inspect.iscoroutinefunction(enqueue):
            for _ in range(count):
                keep(await enqueue(NOOP, ARGUMENT))
        else:
            for _ in range(count):
                keep(enqueue(NOOP, ARGUMENT))
        return time.perf_counter() - start

    async def in_bulk(self, count: int) -> float:
        if not self.enqueue_many:
            return await self.one_by_one(count)
        size = SETTINGS.get("bulk", count)
        start = time.perf_counter()
        for first in range(0, count, size):
            self.handles += await _settled(self.enqueue_many([ARGUMENT] * min(size, count - first)))
        return time.perf_counter() - start

    async def probes(self, pauses: list[float], delay: float) -> None:
        for pause in pauses:
            time.sleep(pause)  # noqa: ASYNC251
            due = time.time() + delay
            text = f"{due:0100.6f}"
            if delay:
                assert self.enqueue_at
                self.handles.append(await _settled(self.enqueue_at(text, due)))
            else:
                self.handles.append(await _settled(self.enqueue(PROBE, text)))

    async def results(self, step: int) -> list[Any]:
        return [await _settled(self.result(handle)) for handle in self.handles[::step]]


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
