"""How a worker makes itself known, on its terminal and in the store, and takes orders there."""

import asyncio
import contextlib
import itertools
import math
import os

from queues.core.errors import JobsiteError
from queues.core.workers import ANNOUNCE_EVERY, WorkerInfo
from queues.store import registry
from queues.store.calls import Operation, each_of
from queues.worker import narration
from queues.worker.board import Gauge
from queues.worker.crew import Crew
from queues.worker.narration import count


async def introduce(crew: Crew) -> None:
    # So that "ready" means that others can enqueue its tasks by name.
    with contextlib.suppress(JobsiteError):
        await crew.store.arun(registry.publish_tasks(crew.tasks.values()))
    options, names = crew.options, sorted(crew.tasks)
    listed = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
    if names:
        narration.say(f"Tasks: {listed}")
    else:
        narration.warn("No tasks were found. Name their module with --import.")
    narration.say(
        f"Worker {crew.id} is ready on {', '.join(options.queues) or 'every queue'}: "
        f"{count(options.processes, 'process', 'processes')}, each with "
        f"{count(options.threads, 'thread')} and {count(options.concurrency, 'async slot')}."
    )


async def announce(crew: Crew, started_at: int) -> None:
    published = None
    for turn in itertools.count():
        with contextlib.suppress(JobsiteError):
            if turn % 30 == 0 or published != crew.tasks:
                await crew.store.arun(_publish_tasks(crew))
                published = dict(crew.tasks)
            order = await crew.store.arun(registry.announce_worker(_describe(crew, started_at)))
            if order == "stop" and crew.status != "stopping":
                crew.stop()
            elif order == "drain" and crew.status == "running":
                narration.say("Draining on an operator's word: running jobs may take their time.")
                crew.status = "draining"
                crew.drain(math.inf)
        await asyncio.sleep(ANNOUNCE_EVERY)


def _publish_tasks(crew: Crew) -> Operation[None]:
    yield from crew.leases.find_queues()
    # A store that is full refuses these, and the worker carries on without.
    own_queues = crew.options.served_queues((), crew.tasks.values())
    yield from each_of(
        [
            registry.publish_tasks(crew.tasks.values()),
            *map(registry.register_queue, own_queues),
        ]
    )


def _describe(crew: Crew, started_at: int) -> WorkerInfo:
    def total(gauge: Gauge) -> int:
        return sum(int(runner.board.gauges[gauge]) for runner in crew.runners)

    options = crew.options
    return WorkerInfo(
        id=crew.id,
        host=crew.host,
        pid=os.getpid(),
        queues=tuple(crew.leases.queues),
        processes=options.processes,
        threads=options.threads,
        concurrency=options.concurrency,
        status=crew.status,
        busy_threads=total(Gauge.BUSY_THREADS),
        busy_async=total(Gauge.BUSY_ASYNC),
        memory=total(Gauge.MEMORY),
        finished=crew.finished_before + total(Gauge.FINISHED),
        started_at=started_at,
    )
