"""The worker's first process. It runs no job, so no job can keep it from its duties."""

import asyncio
import contextlib
import itertools
import signal
import sys
import time
from collections.abc import Coroutine
from typing import Any

import uvloop

from queues.core.errors import ConfigurationError, JobsiteError
from queues.core.services import Declaration
from queues.duties.standing import Duties
from queues.store import Store, get_store, health, registry, summaries
from queues.worker import narration, presence, watchdog
from queues.worker.aftermath import clear_up_after
from queues.worker.board import Gauge
from queues.worker.crew import Crew
from queues.worker.messages import NOT_DECLARED, Ready, Start
from queues.worker.narration import count
from queues.worker.options import WorkerOptions
from queues.worker.processes import StartFailed
from queues.worker.runners import RunnerProcess


class NotDeclared(Exception):
    """Importing the worker's modules does not give the service that it was to run."""


def run_worker(options: WorkerOptions, expected: Declaration | None = None) -> None:
    """Until SIGTERM or Ctrl-C, or in a burst, until nothing is left to run."""
    uvloop.run(Supervisor(get_store(), options, expected).run())


class Supervisor:
    def __init__(
        self, store: Store, options: WorkerOptions, expected: Declaration | None = None
    ) -> None:
        self._crew, self._expected = Crew(store, options), expected
        self._numbers = itertools.count(1)
        self._has_started = asyncio.Event()
        self._clearing: set[asyncio.Task[None]] = set()
        self._duties = Duties(store)
        self._declared: object = None
        self._duties_changed = asyncio.Event()
        self._started_at = 0
        self._start_problem = ""

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        condition = await self._crew.store.arun(health.read_health())
        condition.check()
        self._started_at = await self._crew.store.arun(registry.now())
        narration.say(f"Store: {condition.describe(self._crew.store.address.name)}")
        try:
            async with asyncio.TaskGroup() as group:
                duties: list[Coroutine[Any, Any, Any]] = [
                    self._crew.leases.keep(),
                    watchdog.watch(self._crew),
                    watchdog.watch_silent_runners(self._crew),
                    self._keep_duties(),
                ]
                standing = list(map(group.create_task, duties))
                await asyncio.gather(
                    *(self._keep_runner() for _ in range(self._crew.options.processes))
                )
                await asyncio.gather(*self._clearing)
                await self._duties.catch_up()
                for duty in standing:
                    duty.cancel()
        except* StartFailed as failed:
            if str(failed.exceptions[0]) == NOT_DECLARED:
                raise NotDeclared from None
            raise ConfigurationError(f"The worker cannot start.\n{failed.exceptions[0]}") from None
        with contextlib.suppress(JobsiteError):
            await self._crew.store.arun(registry.forget_worker(self._crew.id))
        narration.say(f"Stopped after {count(self._crew.finished_before, 'attempt')}.")

    def _on_signal(self) -> None:
        if self._crew.status == "stopping":
            narration.say("Stopping the running jobs now. They go back to their queues.")
            self._crew.drain(0)
        else:
            self._crew.stop()

    async def _keep_runner(self) -> None:
        """Keep one runner going, replacing it as often as it takes."""
        while self._crew.status == "running":
            runner = await self._start_runner()
            if runner is None:
                continue
            clearing = asyncio.create_task(clear_up_after(self._crew, runner))
            self._clearing.add(clearing)
            clearing.add_done_callback(self._clearing.discard)
            await runner.retiring.wait()
            if self._crew.options.burst:
                # Its jobs have to be back before the next runner looks for work.
                await clearing
                await self._duties.catch_up()
                # Jobs that waited for its last ones may have been set free too late for it.
                if runner.ran_out_of_work and not await self._has_free_jobs():
                    return

    async def _keep_duties(self) -> None:
        await self._has_started.wait()
        async with asyncio.TaskGroup() as group:
            group.create_task(presence.announce(self._crew, self._started_at))
            while True:
                self._duties_changed.clear()
                keeping = group.create_task(self._duties.keep())
                await self._duties_changed.wait()
                keeping.cancel()

    def _take_on(self, ready: Ready) -> None:
        """What the code declares can differ from one runner to the next, after a reload."""
        declared = (ready.schedules, ready.services, ready.rules)
        if declared != self._declared:
            self._declared = declared
            self._duties = Duties(
                self._crew.store,
                ready.schedules,
                services=ready.services,
                rules=ready.rules,
                worker=self._crew.id,
            )
            self._duties_changed.set()

    async def _has_free_jobs(self) -> bool:
        with contextlib.suppress(JobsiteError):
            queues = await self._crew.store.arun(summaries.summarize_queues())
            served = (each for each in queues if each.name in self._crew.leases.queues)
            return any(
                each.counts["queued"] and each.waiting_since and not each.pause for each in served
            )
        return False

    async def _start_runner(self) -> RunnerProcess | None:
        holder = f"{self._crew.id}/{next(self._numbers)}"
        start = Start(
            self._crew.store.settings, self._crew.options, sys.path, holder, [*self._crew.isolated]
        )
        start.expected = self._expected
        runner = await RunnerProcess.spawn(start)
        self._crew.runners.add(runner)
        self._crew.leases.tell(runner)
        try:
            if self._crew.status != "running":
                runner.kill()
            ready = await runner.child.ready()
        except StartFailed as error:
            self._crew.runners.discard(runner)
            if self._crew.status == "running":
                if not self._has_started.is_set():
                    raise
                if str(error) != self._start_problem:
                    self._start_problem = str(error)
                    narration.warn(f"A new runner cannot start; trying again every 3 s.\n{error}")
                await asyncio.sleep(3)
            return None
        runner.board.gauges[Gauge.HEARTBEAT], runner.is_ready = time.monotonic(), True
        runner.sources, self._start_problem = ready.sources, ""
        self._crew.tasks.update((spec.name, spec) for spec in ready.tasks)
        self._take_on(ready)
        if not self._has_started.is_set():
            self._has_started.set()
            if ready.services:
                # So that "ready" means that their trees are there, and are being watched.
                await self._duties.catch_up()
            await presence.introduce(self._crew)
        return runner
