"""Handing prepared jobs to the store, now or when the open transaction commits."""

import itertools
from collections.abc import Iterable
from contextvars import ContextVar

from msgspec.structs import replace

from queues import transactions
from queues.core import limits
from queues.core.errors import InvalidInput
from queues.core.options import PreparedJob
from queues.jobs import Job, adopt_stand_ins
from queues.store import get_store
from queues.store.enqueueing import enqueue, keys_for

# Set while a notification or a report calls its function. To tell of the jobs which that
# enqueues would call it again, without end.
is_reporting = ContextVar("is_reporting", default=False)


def enqueue_many(jobs: Iterable[PreparedJob]) -> list[Job]:
    """Store the jobs that `Task.prepare` made, in order. If one is refused, none is stored."""
    return submit(_collect(jobs))


async def aenqueue_many(jobs: Iterable[PreparedJob]) -> list[Job]:
    return await asubmit(_collect(jobs))


def submit(prepared: list[PreparedJob]) -> list[Job]:
    if is_reporting.get():
        prepared = _untold(prepared)
    keys = keys_for(prepared)
    jobs = now = list(map(Job, keys, prepared))
    if databases := transactions.open_transactions():
        now, prepared = transactions.hold_until_commit(databases, jobs, prepared)
        keys = [job.key for job in now]
    if stand_ins := get_store().run(enqueue(prepared, keys)):
        get_store().run(adopt_stand_ins(now, stand_ins))
    return jobs


async def asubmit(prepared: list[PreparedJob]) -> list[Job]:
    import queues.store.gathering as gathering

    if transactions.has_sync_caller():
        from asgiref.sync import sync_to_async

        # The transaction, if there is one, is only visible from that caller's thread.
        return await sync_to_async(submit)(prepared)
    if is_reporting.get():
        prepared = _untold(prepared)
    store = get_store()
    keys, stand_ins = await gathering.aenqueue(store, prepared)
    jobs = list(map(Job, keys, prepared))
    if stand_ins:
        await store.arun(adopt_stand_ins(jobs, stand_ins))
    return jobs


def _untold(prepared: list[PreparedJob]) -> list[PreparedJob]:
    return [replace(job, template=replace(job.template, untold=True)) for job in prepared]


def _collect(jobs: Iterable[PreparedJob]) -> list[PreparedJob]:
    prepared = list(itertools.islice(jobs, limits.BATCH + 1))
    if len(prepared) > limits.BATCH:
        raise InvalidInput(f"One call can enqueue at most {limits.BATCH:,} jobs. None was stored.")
    if wrong := set(map(type, prepared)) - {PreparedJob}:
        raise InvalidInput(
            f"enqueue_many takes what task.prepare(...) returns, not {wrong.pop().__name__}."
        )
    return prepared
