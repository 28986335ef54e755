"""Storing in one call the jobs that coroutines enqueue in the same turn of their loop."""

import asyncio
import copy

from queues.core import limits, names
from queues.core.errors import StoreError
from queues.core.options import PreparedJob
from queues.store.client import Store
from queues.store.enqueueing import enqueue, keys_for

# So many simple jobs are one script call, so its jobs are all stored or none is.
_MOST_JOBS = 250

# The jobs' keys, and the result of `enqueue`.
Stored = tuple[list[str], dict[str, str]]
_Batch = list[tuple[PreparedJob, "asyncio.Future[Stored]"]]
_Place = tuple[asyncio.AbstractEventLoop, Store, str]  # and the queue

_open: dict[_Place, _Batch] = {}
# A loop refers to its tasks only weakly.
_sending: set[asyncio.Task[None]] = set()
_under_way: list[None] = []  # a count that threads can share


async def aenqueue(store: Store, jobs: list[PreparedJob]) -> Stored:
    # Gathering takes turns of the loop, which a caller who is alone would only lose.
    gathers = len(_under_way) > 0 and len(jobs) == 1 and _is_simple(jobs[0])
    _under_way.append(None)
    try:
        if gathers:
            return await _join(store, jobs[0])
        keys = keys_for(jobs)
        return keys, await store.arun(enqueue(jobs, keys))
    finally:
        _under_way.pop()


def _is_simple(job: PreparedJob) -> bool:
    return len(job.payload) <= limits.INLINE_PAYLOAD and not job.template.depends_on


def _join(store: Store, job: PreparedJob) -> "asyncio.Future[Stored]":
    loop = asyncio.get_running_loop()
    place, answer = (loop, store, job.template.queue_name), loop.create_future()
    batch = _open.get(place)
    if batch is None or len(batch) == _MOST_JOBS:
        batch = _open[place] = []
        # Not a task yet: a loop with eager tasks would send the batch while it is empty.
        loop.call_soon(_close, place, batch)
    batch.append((job, answer))
    return answer


def _close(place: _Place, batch: _Batch) -> None:
    loop, store, _ = place
    _open.pop(place, None)
    _sending.add(task := loop.create_task(_send(store, batch)))
    task.add_done_callback(lambda _: _clear_up(task, batch))


async def _send(store: Store, batch: _Batch) -> None:
    wanted = [each for each in batch if not each[1].cancelled()]
    jobs = [job for job, _ in wanted]
    keys = keys_for(jobs)
    try:
        outcome: dict[str, str] | Exception = await store.arun(enqueue(jobs, keys))
    except Exception as error:
        outcome = error
    for (job, answer), key in zip(wanted, keys, strict=True):
        if answer.cancelled():
            continue
        if isinstance(outcome, StoreError):
            own = copy.copy(outcome)
            own.unconfirmed = [names.job_id(job.template.queue_name, key)]
            answer.set_exception(own)
        elif isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(([key], outcome))


def _clear_up(task: "asyncio.Task[None]", batch: _Batch) -> None:
    _sending.discard(task)
    if task.cancelled():
        for _, answer in batch:
            answer.cancel()
