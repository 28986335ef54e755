"""The lane of `async def` jobs: tasks on the runner's event loop."""

import asyncio
import contextlib
import contextvars
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import uvloop

from queues.signals import job_started
from queues.worker import announcing, database
from queues.worker.attempts import Attempt, current_attempt
from queues.worker.deadlines import Deadlines


class _JobLoop(uvloop.Loop):
    """Notes what jobs hand to threads, since cancelling a job does not stop that."""

    threads: Executor

    def run_in_executor(  # type: ignore[override]
        self, executor: Executor | None, func: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        work = (executor or self.threads).submit(func, *args)
        if attempt := current_attempt.get():
            handed_off: set[Future[Any]] = vars(attempt).setdefault("handed_off", set())
            handed_off.add(work)
            work.add_done_callback(handed_off.discard)
        return asyncio.wrap_future(work, loop=self)


def run_job_loop(main: Coroutine[Any, Any, None], concurrency: int) -> None:
    loop = _JobLoop()
    # A thread for each job that may want one; asyncio's own pool has only a handful.
    loop.threads = ThreadPoolExecutor(max(concurrency, 32))
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(main)


class LoopLane:
    def __init__(self, size: int, deadlines: Deadlines) -> None:
        self.size = size
        self._deadlines = deadlines
        self._waiting: deque[Attempt] = deque()
        # The loop itself refers to its tasks only weakly.
        self._running: dict[Attempt, asyncio.Task[None]] = {}
        self._create_task = asyncio.get_running_loop().create_task
        self._fresh_context = contextvars.copy_context().copy

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def submit(self, attempt: Attempt) -> None:
        if len(self._running) < self.size:
            task = self._create_task(self._run(attempt), context=self._fresh_context())
            self._running[attempt] = task
        else:
            self._waiting.append(attempt)

    def take_waiting(self) -> list[Attempt]:
        taken = list(self._waiting)
        self._waiting.clear()
        return taken

    async def _run(self, attempt: Attempt) -> None:
        if database.any_opened:
            await self._refresh_connections()
        if attempt.timeout:
            self._deadlines.start(attempt)
        attempt.interrupt = self._interrupt
        try:
            if job_started.receivers:
                await announcing.aannounce_start(attempt)
            result = await attempt.call()
        except BaseException as exception:
            outcomes = attempt.raised(exception)
        else:
            outcomes = attempt.returned(result)
        attempt.interrupt = None
        # If these do not end either, the job's deadline costs the process, as for a `def` job.
        while attempt.stop_reason and attempt.handed_off:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        attempt.has_ended = True
        if attempt.timeout or attempt.stop_reason:
            self._deadlines.end(attempt)
        if announcing.has_news(attempt, outcomes):
            await announcing.aannounce_end(attempt, outcomes)
        if database.any_opened:
            await self._refresh_connections()
        del self._running[attempt]
        attempt.outbox.add_outcomes(attempt, outcomes)
        if self._waiting:
            self.submit(self._waiting.popleft())

    def _interrupt(self, attempt: Attempt) -> bool:
        return self._running[attempt].cancel()

    async def _refresh_connections(self) -> None:
        # A job may have cancelled its own task, and its outcome must still get out.
        with contextlib.suppress(asyncio.CancelledError):
            await database.refresh_shared(only_job=len(self._running) == 1)
