"""A worker inside another program, for handlers that no other process could import.

It has no supervisor, so a job that will not stop cannot be killed.
"""

import asyncio
import contextlib
import contextvars
import functools
import math
import os
import signal
import socket
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn

from queues import conf
from queues.core.errors import JobsiteError
from queues.core.workers import ANNOUNCE_EVERY, WorkerInfo, new_worker_id
from queues.duties.standing import Duties
from queues.reporting import declared as declared_rules
from queues.store import get_store, health, registry, services
from queues.worker import capture, database, loading
from queues.worker.board import Board, Gauge
from queues.worker.leases import Leases
from queues.worker.messages import Start
from queues.worker.options import WorkerOptions
from queues.worker.reporting import reporting
from queues.worker.runner import Runner


class EmbeddedWorker:
    """It lives on the event loop that makes it, and can be stopped from any."""

    def __init__(self, options: WorkerOptions) -> None:
        self._store, self._options = get_store(), options
        self._loop = asyncio.get_running_loop()
        self._id = new_worker_id(socket.gethostname())
        self.holder = f"{self._id}/1"
        self.board = Board.create(slots=options.threads + options.concurrency)
        os.close(self.board.descriptor)
        start = Start(self._store.settings, options, sys.path, self.holder, [])
        self._runner = Runner(start, None, self.board)
        self._declared = loading.services_served(options)
        rules = [each.rule for each in declared_rules.values()]
        self._duties = Duties(self._store, rules=rules, services=self._declared, worker=self._id)
        self._reporting = contextlib.ExitStack()
        self._serving: asyncio.Task[None] | None = None

    async def start(self) -> None:
        store = self._store
        (await store.arun(health.read_health())).check()
        _prepare_process()
        for declared in self._declared:
            await store.arun(services.declare(store.settings, declared, self._id))
        await asyncio.to_thread(self._reporting.enter_context, reporting(store))
        self._serving = asyncio.create_task(self._serve(), context=contextvars.Context())
        await self._duties.catch_up()

    async def stop(self) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._stop(), self._loop))

    async def wait(self) -> None:
        if self._serving:
            await asyncio.shield(self._serving)

    def drain(self, grace: float | None = None) -> None:
        self._runner.drain(self._store.settings.shutdown_grace if grace is None else grace)

    def tell_of_types(self) -> None:
        """After a handler was added or removed."""
        self._declared[:] = loading.services_served(self._options)
        for declared in self._declared:
            self._store.run(services.declare_types(declared, self._id))

    async def _stop(self) -> None:
        self.drain()
        await self.wait()

    async def _serve(self) -> None:
        leases = Leases(self._store, [self], lambda _: list(self._options.queues))
        async with asyncio.TaskGroup() as group:
            duties: list[Coroutine[Any, Any, Any]] = [
                leases.keep(),
                self._announce(),
                self._duties.keep(),
            ]
            standing = list(map(group.create_task, duties))
            await self._runner.run()
            await asyncio.to_thread(self._reporting.close)
            await self._duties.catch_up()
            for duty in standing:
                duty.cancel()
        with contextlib.suppress(JobsiteError):
            await self._store.arun(registry.forget_worker(self._id))

    async def _announce(self) -> NoReturn:
        store, options, gauges, started_at = self._store, self._options, self.board.gauges, 0
        while True:
            with contextlib.suppress(JobsiteError):
                if not started_at:
                    specs = (s for s in loading.task_specs() if s.queue_name in options.queues)
                    await store.arun(registry.publish_tasks(specs))
                    started_at = await store.arun(registry.now())
                info = WorkerInfo(
                    *(self._id, socket.gethostname(), os.getpid(), options.queues, 1),
                    *(options.threads, options.concurrency),
                    status="stopping" if self._runner.is_draining else "running",
                    busy_threads=int(gauges[Gauge.BUSY_THREADS]),
                    busy_async=int(gauges[Gauge.BUSY_ASYNC]),
                    memory=int(gauges[Gauge.MEMORY]),
                    finished=int(gauges[Gauge.FINISHED]),
                    started_at=started_at,
                )
                if order := await store.arun(registry.announce_worker(info)):
                    self.drain(math.inf if order == "drain" else None)
            await asyncio.sleep(ANNOUNCE_EVERY)


async def run_until_signal(options: WorkerOptions) -> None:
    worker = EmbeddedWorker(options)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, worker.drain)
    await worker.start()
    await worker.wait()


@functools.cache
def _prepare_process() -> None:
    capture.install(conf.settings())
    if conf.django_is_configured():
        database.watch_connections()
