"""Jobs of all sorts. Each start goes into a ledger, which is a file and so outlives every fault."""

import asyncio
import functools
import os
import time

from queues import Snooze, task
from queues.worker.attempts import current_attempt


@functools.cache
def ledger():
    return os.open(os.environ["CHAOS_LEDGER"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def enter(number, attempt=None, planned=False):
    """Returns the attempt's token, which as the job's result tells whose result was accepted.

    `planned` marks an attempt that is going to ask for another.
    """
    token = (attempt or current_attempt.get()).record.started_at
    os.write(ledger(), f"{number} {token} {os.getpid()} {planned:d}\n".encode())
    return token


@task
def plain(number):
    return enter(number)


@task(queue_name="async")
async def waiting(number):
    token = enter(number)
    await asyncio.sleep(0.002)
    return token


@task(queue_name="slow", takes_context=True)
async def slow(context, number):
    token = enter(number)
    for step in range(5):
        context.log.info("step", {"step": step})
        context.progress(step / 5)
        await asyncio.sleep(0.1)
    return token


@task(retries=1, backoff=0.05)
def failing_once(number):
    is_first = not current_attempt.get().record.extra.failures
    token = enter(number, planned=is_first)
    if is_first:
        raise ValueError("as planned")
    return token


@task(queue_name="async", timeout=0.05, retries=1, backoff=0)
async def timing_out(number):
    enter(number, planned=not current_attempt.get().record.extra.failures)
    await asyncio.sleep(60)


@task
def snoozing(number, until):
    is_early = time.time() < until
    token = enter(number, planned=is_early)
    if is_early:
        raise Snooze(max(until - time.time(), 0))
    return token


@task(queue_name="batches", batch=100, batch_wait=0.05)
def batched(jobs):
    for job, attempt in zip(jobs, current_attempt.get().members, strict=True):
        enter(job.args[0], attempt)
