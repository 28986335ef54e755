"""What every driver is told, and the producer that answers the benchmark's requests."""

import asyncio
import contextlib
import inspect
import json
import os
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SETTINGS = json.loads(os.environ.get("BENCHMARK_SETTINGS", "{}"))
URL = os.environ.get("BENCHMARK_REDIS_URL", "")
# Where a result is a key of its own, results get a database to themselves, to be counted at once.
RESULTS_URL = f"{URL}/1"
QUEUES = ["default", *(f"q{number}" for number in range(1, SETTINGS.get("queues", 1)))]

NOOP, PROBE = "benchmark.tasks.noop", "benchmark.tasks.probe"
ARGUMENT = "x" * 100

# An argument, and options among `queue`, `priority` (1 to 9) and `key`, for a driver to translate.
Order = tuple[str, dict[str, Any]]


def noop(text: str) -> int:
    return len(text)


async def anoop(text: str) -> int:
    return len(text)


def probe(text: str) -> float:
    """The seconds since the instant in its argument."""
    return time.time() - float(text)


async def aprobe(text: str) -> float:
    return time.time() - float(text)


class Mix(NamedTuple):
    """What a bulk of jobs is made of. They take turns through QUEUES."""

    task: str = NOOP
    length: int = len(ARGUMENT)
    priorities: int = 0
    unique: bool = False  # each has its number in the bulk as a key

    def orders(self, count: int) -> list[Order]:
        # Some systems compress, so a long argument must not be one letter over and over.
        filler = random.Random(0).randbytes(self.length).hex()
        return [(f"{n} {filler}"[: self.length], self._options(n)) for n in range(count)]

    def _options(self, number: int) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if len(QUEUES) > 1:
            options["queue"] = QUEUES[number % len(QUEUES)]
        if self.priorities:
            options["priority"] = 1 + number % self.priorities
        if self.unique:
            options["key"] = f"key-{number}"
        return options


@dataclass
class Producer:
    """Each function may be a coroutine function. A handle is whatever `result` needs."""

    enqueue: Callable[..., Any]  # task, argument and an order's options, to a handle
    result: Callable[[Any], Any]  # read anew from the store; of a failure, its error as text
    queued: Callable[[], Any]
    finished: Callable[[], Any]  # how many results and failures are stored
    enqueue_many: Callable[[str, list[Order]], Any] | None = None  # to handles
    enqueue_at: Callable[[str, float], Any] | None = None  # argument of PROBE, and when it is due
    wait: Callable[[Any], Any] | None = None  # blocks until it has the result
    log_of: Callable[[Any], Any] | None = None  # the lines that are stored with a job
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
            print(json.dumps(await settled(getattr(self, request)(*arguments))), flush=True)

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

    async def at_once(self, count: int, callers: int) -> float:
        """As the requests of a busy web process do, each with a single job at a time."""
        start = time.perf_counter()
        await asyncio.gather(
            *(self.one_by_one(len(range(n, count, callers))) for n in range(callers))
        )
        return time.perf_counter() - start

    async def in_bulk(self, count: int, *fields: Any) -> float:
        mix, size = Mix(*fields), SETTINGS.get("bulk", count)
        orders, enqueue_many = mix.orders(count), self.enqueue_many or self._in_turn
        start = time.perf_counter()
        for first in range(0, count, size):
            self.handles += await settled(enqueue_many(mix.task, orders[first : first + size]))
        return time.perf_counter() - start

    def _in_turn(self, task: str, orders: list[Order]) -> list[Any]:
        return [self.enqueue(task, text, **options) for text, options in orders]

    async def probes(self, pauses: list[float], delay: float) -> None:
        for pause in pauses:
            time.sleep(pause)  # noqa: ASYNC251
            due = time.time() + delay
            text = f"{due:0100.6f}"
            if delay:
                assert self.enqueue_at
                self.handles.append(await settled(self.enqueue_at(text, due)))
            else:
                self.handles.append(await settled(self.enqueue(PROBE, text)))

    async def round_trips(self, pauses: list[float]) -> list[float]:
        """For each job, the seconds from the enqueue call until `wait` has its result."""
        assert self.wait
        seconds = []
        for pause in pauses:
            time.sleep(pause)  # noqa: ASYNC251
            start = time.perf_counter()
            self.handles.append(await settled(self.enqueue(NOOP, ARGUMENT)))
            result = await settled(self.wait(self.handles[-1]))
            seconds.append(time.perf_counter() - start)
            assert result == len(ARGUMENT), result
        return seconds

    async def results(self, step: int) -> list[Any]:
        return [await settled(self.result(handle)) for handle in self.handles[::step]]

    async def read_back(self, step: int) -> float:
        """The seconds that reading one result takes."""
        start = time.perf_counter()
        results = await self.results(step)
        return (time.perf_counter() - start) / len(results)

    async def last_log(self) -> Any:
        return self.log_of and await settled(self.log_of(self.handles[-1]))


async def settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def listed(redis: Any) -> int:
    """The entries of all lists, for systems whose only lists are their queues."""
    return sum(map(redis.llen, set(redis.scan_iter(count=10_000, _type="list"))))
