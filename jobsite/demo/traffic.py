"""The shop's customers, who keep enqueueing jobs for as long as the demo runs."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator
from datetime import timedelta

from jobsite.demo import past
from jobsite.demo.flows import EXPORTS, FLOWS, Flow, busyness
from queues import StoreUnavailable
from queues.store import get_store
from queues.worker import narration


@contextlib.asynccontextmanager
async def open_shop() -> AsyncIterator[None]:
    narration.say("Making up the shop's last week.")
    await asyncio.to_thread(past.seed, get_store())
    # So that there is a job with progress to watch from the start.
    await _enqueue(EXPORTS)
    customers = [asyncio.create_task(_keep_enqueueing(flow)) for flow in FLOWS]
    try:
        yield
    finally:
        for each in customers:
            each.cancel()


async def _keep_enqueueing(flow: Flow) -> None:
    while True:
        per_second = flow.per_minute * busyness(time.time_ns() // 1000) / 60
        await asyncio.sleep(random.expovariate(per_second))
        with contextlib.suppress(StoreUnavailable):
            await _enqueue(flow)


async def _enqueue(flow: Flow) -> None:
    task = flow.task.using(run_after=timedelta(seconds=flow.delay))
    await task.aenqueue(**flow.make_arguments(random.random() < flow.doomed))
