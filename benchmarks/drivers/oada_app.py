"""OADA services for a worker to import. `benchmark0` is the first, and all have every type."""

import asyncio
import json
import os

from queues.oada import Context, Job, JobError, Service

_SERVER = json.loads(os.environ.get("BENCHMARK_OADA_SERVER", "{}"))


async def measure(job: Job, context: Context) -> dict[str, int]:
    return {"length": len(job.config["text"])}


async def log(job: Job, context: Context) -> dict[str, int]:
    for step in range(10):
        context.log.info("working", {"step": step})
    return await measure(job, context)


async def fail(job: Job, context: Context) -> None:
    raise JobError("It was meant to fail.", "meant")


async def sleep(job: Job, context: Context) -> dict[str, int]:
    await asyncio.sleep(0.01)
    return await measure(job, context)


for number in range(int(os.environ.get("BENCHMARK_OADA_SERVICES", 1))):
    service = Service(f"benchmark{number}", **_SERVER)
    for handler in (measure, log, fail, sleep):
        service.on(handler.__name__)(handler)
