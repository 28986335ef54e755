"""Watching runners from outside, for what a job can keep them from noticing themselves."""

import asyncio
import math
import time
from typing import NoReturn

from queues.store import working
from queues.store.calls import each_of
from queues.worker import narration, sources
from queues.worker.crew import Crew
from queues.worker.runners import RunnerProcess

_WATCH_EVERY = 0.1
# What the other jobs of a process get when one of its jobs will not stop.
_NEIGHBOURS_GRACE = 5.0


async def watch(crew: Crew) -> NoReturn:
    while True:
        await asyncio.sleep(_WATCH_EVERY)
        now = time.monotonic()
        for runner in crew.runners:
            if runner.was_killed:
                continue
            if crew.leases.has_lapsed(now) and (runner.is_busy or runner.is_silent(now)):
                narration.warn(f"Runner {runner.holder} cannot keep its lease: ending it.")
                runner.kill()
            elif runner.stuck_jobs(now) or runner.ignored_cancels:
                _retire(crew, runner)
            elif not runner.retiring.is_set() and (reason := _reason_to_replace(crew, runner)):
                narration.say(reason)
                runner.retiring.set()
                runner.drain(math.inf)
            runner.kill_if_overdue(now)


def _reason_to_replace(crew: Crew, runner: RunnerProcess) -> str | None:
    if runner.has_outgrown(crew.options.max_memory):
        return f"Runner {runner.holder} is over --max-memory: replacing it."
    if crew.status == "running" and (path := sources.first_changed(runner.sources)):
        return f"{path} has changed: reloading."
    return None


def _retire(crew: Crew, runner: RunnerProcess) -> None:
    if not runner.has_stuck_job:
        runner.has_stuck_job = True
        if crew.status == "running":
            narration.warn(f"A job in runner {runner.holder} will not stop: replacing it.")
        runner.retiring.set()
        runner.drain(min(_NEIGHBOURS_GRACE, crew.store.settings.shutdown_grace))


async def watch_silent_runners(crew: Crew) -> NoReturn:
    """A runner whose GIL is held cannot hear that a job was cancelled."""
    while True:
        await asyncio.sleep(1)
        for runner in [each for each in crew.runners if each.is_silent(time.monotonic(), 2)]:
            calls = (working.held(queue, runner.holder) for queue in crew.leases.queues)
            for held in await crew.store.arun(each_of(calls)):
                if isinstance(held, dict):
                    runner.ignored_cancels.update(k for k, r in held.items() if r.extra.cancelling)
