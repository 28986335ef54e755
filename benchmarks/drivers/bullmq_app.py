import asyncio
import math
import sys
import time
from typing import Any

import uvloop
from bullmq import Job, Queue, Worker

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, SETTINGS, URL, Producer

tasks = {NOOP: common.noop, PROBE: common.probe}


async def process(job: Any, token: str) -> float:
    return tasks[job.name](job.data)


async def work() -> None:
    Worker("benchmark", process, {"connection": URL, "concurrency": SETTINGS["concurrency"]})
    await asyncio.Event().wait()


def produce() -> None:
    queue = Queue("benchmark", {"connection": URL})

    async def result(job: Any) -> Any:
        return (await Job.fromId(queue, job.id)).returnvalue

    Producer(
        enqueue=queue.add,
        enqueue_many=lambda name, orders: queue.addBulk(
            [{"name": name, "data": text} for text, _ in orders]
        ),
        enqueue_at=lambda text, due: queue.add(
            PROBE, text, {"delay": math.ceil((due - time.time()) * 1000)}
        ),
        result=result,
        queued=lambda: queue.getJobCountByTypes("waiting"),
        finished=queue.getCompletedCount,
    ).serve()


if __name__ == "__main__":
    if sys.argv[1:] == ["worker"]:
        uvloop.run(work())
    else:
        produce()
