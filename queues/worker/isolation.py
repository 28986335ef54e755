"""A runner's solo processes, each of which runs one job at a time and can be killed for it."""

import asyncio
import time

from queues.core.outcomes import Outcome
from queues.worker import narration
from queues.worker.attempts import Attempt
from queues.worker.deadlines import Deadlines
from queues.worker.messages import Ended, News, Run, Start, Stop
from queues.worker.options import STOP_GRACE
from queues.worker.processes import Child, StartFailed, describe_exit

_KEEP_IDLE_FOR = 60.0


class SoloPool:
    def __init__(self, start: Start, deadlines: Deadlines) -> None:
        self._start = start
        self._deadlines = deadlines
        self._loop = asyncio.get_running_loop()
        self._idle: dict[Child, float] = {}  # since when
        self._changed = asyncio.Event()
        self._starting: asyncio.Task[None] | None = None

    def run_blocking(self, attempt: Attempt) -> list[Outcome]:
        """From a job thread, so that `--threads` bounds the solo processes too."""
        return asyncio.run_coroutine_threadsafe(self._run(attempt), self._loop).result()

    def end_idle(self, now: float) -> None:
        for child, since in list(self._idle.items()):
            if now - since > _KEEP_IDLE_FOR:
                del self._idle[child]
                child.link.close()

    async def _run(self, attempt: Attempt) -> list[Outcome]:
        child = await self._borrow(attempt)
        if child is None:
            return attempt.stopped()
        attempt.started_at = time.monotonic()
        if attempt.timeout:
            self._deadlines.start(attempt)
        killers: list[asyncio.TimerHandle] = []

        def interrupt(attempt: Attempt) -> bool:
            child.link.send(Stop(attempt.key, attempt.stop_reason or "shutdown"))
            killers.append(self._loop.call_later(STOP_GRACE, child.kill))
            return True

        attempt.interrupt = interrupt
        child.link.send(
            Run(attempt.queue, [(job.key, job.record, job.payload) for job in attempt.members])
        )
        outcomes = await self._follow(child, attempt)
        attempt.interrupt = None
        for killer in killers:
            killer.cancel()
        if outcomes and not attempt.stop_reason:
            self._give_back(child)
            return outcomes
        # After a stop, threads or programs that the job started may still be at work.
        child.kill()
        ending = describe_exit(await child.wait())
        child.link.close()
        if outcomes or attempt.stop_reason:
            return outcomes or attempt.stopped()
        attempt.add_update("error", f"The job's process {ending}.", None)
        return [Outcome(job.key, job.record.started_at, "lost") for job in attempt.members]

    async def _follow(self, child: Child, attempt: Attempt) -> list[Outcome] | None:
        members = {job.key: job for job in attempt.members}
        while message := await child.link.receive():
            if isinstance(message, Ended):
                return message.outcomes
            if isinstance(message, News):
                members[message.key].add_lines(message.updates)
                members[message.key].set_progress(message.progress)
        return None

    async def _borrow(self, attempt: Attempt) -> Child | None:
        """None if the attempt is stopped before a process is free."""
        attempt.interrupt = self._wake_borrowers
        while not attempt.stop_reason:
            if self._idle:
                child, _ = self._idle.popitem()
                if child.is_alive:
                    return child
                continue
            # One at a time: a process that comes free is usually quicker than a new one.
            self._starting = self._starting or asyncio.create_task(self._add_process())
            self._changed.clear()
            await self._changed.wait()
        return None

    def _wake_borrowers(self, _: Attempt) -> bool:
        self._changed.set()
        return True

    def _give_back(self, child: Child) -> None:
        self._idle[child] = time.monotonic()
        self._changed.set()

    async def _add_process(self) -> None:
        try:
            child = await Child.spawn("queues.worker.solo", self._start)
            await child.ready()
            self._give_back(child)
        except (StartFailed, OSError) as error:
            narration.warn(f"Cannot start a process for an isolated job; trying again.\n{error}")
            await asyncio.sleep(2)
        finally:
            self._starting = None
            self._changed.set()
