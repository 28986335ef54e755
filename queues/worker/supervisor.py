"""The worker's first process. It runs no job, so no job can keep it from its duties."""

import asyncio
import contextlib
import itertools
import math
import os
import signal
import socket
import sys
import time
from collections.abc import Coroutine
from typing import Any, Literal, NoReturn

import uvloop

from queues.core.errors import ConfigurationError, JobsiteError
from queues.core.options import TaskSpec
from queues.core.services import Declaration
from queues.core.workers import ANNOUNCE_EVERY, WorkerInfo, new_worker_id
from queues.duties.standing import Duties
from queues.store import Store, get_store, health, registry, summaries, working
from queues.store.calls import Operation, each_of, together
from queues.worker import narration, sources
from queues.worker.board import Gauge
from queues.worker.leases import Leases
from queues.worker.messages import NOT_DECLARED, Isolate, Start
from queues.worker.narration import count
from queues.worker.options import WorkerOptions
from queues.worker.processes import StartFailed, describe_exit
from queues.worker.runners import Aftermath, RunnerProcess

_WATCH_EVERY = 0.1
# What the other jobs of a process get when one of its jobs will not stop.
_NEIGHBOURS_GRACE = 5.0


class NotDeclared(Exception):
    """Importing the worker's modules does not give the service that it was to run."""


def run_worker(options: WorkerOptions, expected: Declaration | None = None) -> None:
    """Until SIGTERM or Ctrl-C, or in a burst, until nothing is left to run."""
    uvloop.run(Supervisor(get_store(), options, expected).run())


class Supervisor:
    def __init__(
        self, store: Store, options: WorkerOptions, expected: Declaration | None = None
    ) -> None:
        self._store, self._options, self._expected = store, options, expected
        self._host = socket.gethostname()
        self.id = new_worker_id(self._host)
        self._numbers = itertools.count(1)
        self._runners: set[RunnerProcess] = set()
        self._tasks: dict[str, TaskSpec] = {}
        self._isolated: set[str] = set()
        self._leases = Leases(
            store, self._runners, lambda known: options.served_queues(known, self._tasks.values())
        )
        self._status: Literal["running", "draining", "stopping"] = "running"
        self._has_started = asyncio.Event()
        self._clearing: set[asyncio.Task[None]] = set()
        self._duties = Duties(store)
        self._finished_before = 0
        self._started_at = 0
        self._start_problem = ""

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        condition = await self._store.arun(health.read_health())
        condition.check()
        self._started_at = await self._store.arun(registry.now())
        narration.say(f"Store: {condition.describe(self._store.address.name)}")
        try:
            async with asyncio.TaskGroup() as group:
                duties: list[Coroutine[Any, Any, Any]] = [
                    self._leases.keep(),
                    self._watch(),
                    self._watch_silent_runners(),
                    self._announce(),
                    self._keep_duties(),
                ]
                standing = list(map(group.create_task, duties))
                await asyncio.gather(*(self._keep_runner() for _ in range(self._options.processes)))
                await asyncio.gather(*self._clearing)
                await self._catch_up()
                for duty in standing:
                    duty.cancel()
        except* StartFailed as failed:
            if str(failed.exceptions[0]) == NOT_DECLARED:
                raise NotDeclared from None
            raise ConfigurationError(f"The worker cannot start.\n{failed.exceptions[0]}") from None
        with contextlib.suppress(JobsiteError):
            await self._store.arun(registry.forget_worker(self.id))
        narration.say(f"Stopped after {count(self._finished_before, 'attempt')}.")

    def _on_signal(self) -> None:
        if self._status == "stopping":
            narration.say("Stopping the running jobs now. They go back to their queues.")
            self._drain(0)
        else:
            self._stop()

    def _stop(self) -> None:
        self._status, grace = "stopping", self._store.settings.shutdown_grace
        if any(runner.is_busy for runner in self._runners):
            narration.say(
                f"Stopping. Running jobs have {grace:g} s to end; Ctrl-C again cuts that."
            )
        self._drain(grace)

    def _drain(self, grace: float) -> None:
        for runner in self._runners:
            runner.drain(grace)

    async def _keep_runner(self) -> None:
        """Keep one runner going, replacing it as often as it takes."""
        while self._status == "running":
            runner = await self._start_runner()
            if runner is None:
                continue
            clearing = asyncio.create_task(self._clear_up_after(runner))
            self._clearing.add(clearing)
            clearing.add_done_callback(self._clearing.discard)
            await runner.retiring.wait()
            if self._options.burst:
                # Its jobs have to be back before the next runner looks for work.
                await clearing
                await self._catch_up()
                # Jobs that waited for its last ones may have been set free too late for it.
                if runner.ran_out_of_work and not await self._has_free_jobs():
                    return

    async def _keep_duties(self) -> None:
        await self._has_started.wait()
        await self._duties.keep()

    async def _catch_up(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._store.settings.store_timeout):
                await self._duties.catch_up()

    async def _has_free_jobs(self) -> bool:
        with contextlib.suppress(JobsiteError):
            queues = await self._store.arun(summaries.summarize_queues())
            served = (each for each in queues if each.name in self._leases.queues)
            return any(
                each.counts["queued"] and each.waiting_since and not each.pause for each in served
            )
        return False

    async def _start_runner(self) -> RunnerProcess | None:
        holder = f"{self.id}/{next(self._numbers)}"
        start = Start(self._store.settings, self._options, sys.path, holder, [*self._isolated])
        start.expected = self._expected
        runner = await RunnerProcess.spawn(start)
        self._runners.add(runner)
        self._leases.tell(runner)
        try:
            if self._status != "running":
                runner.kill()
            ready = await runner.child.ready()
        except StartFailed as error:
            self._runners.discard(runner)
            if self._status == "running":
                if not self._has_started.is_set():
                    raise
                if str(error) != self._start_problem:
                    self._start_problem = str(error)
                    narration.warn(f"A new runner cannot start; trying again every 3 s.\n{error}")
                await asyncio.sleep(3)
            return None
        runner.board.gauges[Gauge.HEARTBEAT], runner.is_ready = time.monotonic(), True
        runner.sources, self._start_problem = ready.sources, ""
        self._tasks.update((spec.name, spec) for spec in ready.tasks)
        if not self._has_started.is_set():
            self._duties = Duties(
                self._store,
                ready.schedules,
                services=ready.services,
                rules=ready.rules,
                worker=self.id,
            )
            self._has_started.set()
            if ready.services:
                # So that "ready" means that their trees are there, and are being watched.
                await self._catch_up()
            self._introduce()
        return runner

    def _introduce(self) -> None:
        options, names = self._options, sorted(self._tasks)
        listed = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
        if names:
            narration.say(f"Tasks: {listed}")
        else:
            narration.warn("No tasks were found. Name their module with --import.")
        narration.say(
            f"Worker {self.id} is ready on {', '.join(options.queues) or 'every queue'}: "
            f"{count(options.processes, 'process', 'processes')}, each with "
            f"{count(options.threads, 'thread')} and {count(options.concurrency, 'async slot')}."
        )

    async def _clear_up_after(self, runner: RunnerProcess) -> None:
        code = await runner.child.wait()
        runner.child.link.close()
        aftermath = Aftermath(runner, code, self._tasks)
        self._runners.discard(runner)
        self._finished_before += int(runner.board.gauges[Gauge.FINISHED])
        runner.ran_out_of_work = code == 0 and not runner.retiring.is_set()
        runner.retiring.set()
        if aftermath.crashed:
            narration.warn(
                f"Runner {runner.holder} (pid {runner.child.pid}) {describe_exit(code)}."
            )
        # If the store stays down, the lease ends and brings the jobs back all the same.
        give_up_at = time.monotonic() + self._store.settings.lease
        while True:
            with contextlib.suppress(JobsiteError):
                return await self._store.arun(self._settle(runner.holder, aftermath))
            if time.monotonic() > give_up_at or self._status == "stopping":
                return None
            await asyncio.sleep(0.25)

    def _settle(self, holder: str, aftermath: Aftermath) -> Operation[None]:
        queues = yield from self._leases.find_queues()
        found = yield from together(working.held(queue, holder) for queue in queues)
        narrator = narration.Narrator(self._store.settings.masker)
        for queue, held in zip(queues, found, strict=True):
            self._isolate({r.task for key, r in held.items() if aftermath.would_not_stop(key, r)})
            outcomes = [aftermath.outcome(key, record) for key, record in held.items()]
            yield from working.finish(self._store.settings, queue, holder, outcomes)
            for outcome in outcomes:
                narrator.tell(queue, held[outcome.key].task, outcome)
        narrator.sum_up(math.inf)

    def _isolate(self, tasks: set[str]) -> None:
        if new := sorted(tasks - self._isolated):
            narration.warn(f"From now on, each job of {', '.join(new)} gets a process of its own.")
            self._isolated.update(new)
            for runner in self._runners:
                runner.child.link.send(Isolate(new))

    async def _watch(self) -> NoReturn:
        while True:
            await asyncio.sleep(_WATCH_EVERY)
            now = time.monotonic()
            for runner in self._runners:
                if runner.was_killed:
                    continue
                if self._leases.has_lapsed(now) and (runner.is_busy or runner.is_silent(now)):
                    narration.warn(f"Runner {runner.holder} cannot keep its lease: ending it.")
                    runner.kill()
                elif runner.stuck_jobs(now) or runner.ignored_cancels:
                    self._retire(runner)
                elif not runner.retiring.is_set() and (reason := self._reason_to_replace(runner)):
                    narration.say(reason)
                    runner.retiring.set()
                    runner.drain(math.inf)
                runner.kill_if_overdue(now)

    def _reason_to_replace(self, runner: RunnerProcess) -> str | None:
        if runner.has_outgrown(self._options.max_memory):
            return f"Runner {runner.holder} is over --max-memory: replacing it."
        if self._status == "running" and (path := sources.first_changed(runner.sources)):
            return f"{path} has changed: reloading."
        return None

    def _retire(self, runner: RunnerProcess) -> None:
        if not runner.has_stuck_job:
            runner.has_stuck_job = True
            if self._status == "running":
                narration.warn(f"A job in runner {runner.holder} will not stop: replacing it.")
            runner.retiring.set()
            runner.drain(min(_NEIGHBOURS_GRACE, self._store.settings.shutdown_grace))

    async def _watch_silent_runners(self) -> NoReturn:
        """A runner whose GIL is held cannot hear that a job was cancelled."""
        while True:
            await asyncio.sleep(1)
            for runner in [each for each in self._runners if each.is_silent(time.monotonic(), 2)]:
                calls = (working.held(queue, runner.holder) for queue in self._leases.queues)
                for held in await self._store.arun(each_of(calls)):
                    if isinstance(held, dict):
                        runner.ignored_cancels.update(
                            k for k, r in held.items() if r.extra.cancelling
                        )

    async def _announce(self) -> None:
        await self._has_started.wait()
        for turn in itertools.count():
            with contextlib.suppress(JobsiteError):
                if turn % 30 == 0:
                    await self._store.arun(self._publish_tasks())
                order = await self._store.arun(registry.announce_worker(self._describe()))
                if order == "stop" and self._status != "stopping":
                    self._stop()
                elif order == "drain" and self._status == "running":
                    narration.say(
                        "Draining on an operator's word: running jobs may take their time."
                    )
                    self._status = "draining"
                    self._drain(math.inf)
            await asyncio.sleep(ANNOUNCE_EVERY)

    def _publish_tasks(self) -> Operation[None]:
        yield from self._leases.find_queues()
        # A store that is full refuses these, and the worker carries on without.
        own_queues = self._options.served_queues((), self._tasks.values())
        yield from each_of(
            [
                registry.publish_tasks(self._tasks.values()),
                *map(registry.register_queue, own_queues),
            ]
        )

    def _describe(self) -> WorkerInfo:
        def total(gauge: Gauge) -> int:
            return sum(int(runner.board.gauges[gauge]) for runner in self._runners)

        options = self._options
        return WorkerInfo(
            id=self.id,
            host=self._host,
            pid=os.getpid(),
            queues=tuple(self._leases.queues),
            processes=options.processes,
            threads=options.threads,
            concurrency=options.concurrency,
            status=self._status,
            busy_threads=total(Gauge.BUSY_THREADS),
            busy_async=total(Gauge.BUSY_ASYNC),
            memory=total(Gauge.MEMORY),
            finished=self._finished_before + total(Gauge.FINISHED),
            started_at=self._started_at,
        )
