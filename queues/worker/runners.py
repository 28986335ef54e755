"""A runner as its supervisor sees it: watched from outside, and killed if need be."""

import asyncio
import math
import os
import time
from typing import Self

from queues.core import limits
from queues.worker.board import Board, Deadline, Gauge
from queues.worker.messages import Drain, Start
from queues.worker.options import STOP_GRACE
from queues.worker.processes import Child

# A runner that has not ticked for this long has a job that holds the GIL or blocks the loop.
_SILENCE = 1.0


class RunnerProcess:
    def __init__(self, holder: str, child: Child, board: Board) -> None:
        self.holder = holder
        self.child = child
        self.board = board
        self.is_ready = False
        self.sources: dict[str, int] = {}
        # Set when it has ended, or is on its way out and should be replaced.
        self.retiring = asyncio.Event()
        self.was_killed = False
        self.has_stuck_job = False
        self.ran_out_of_work = False
        # Keys of jobs that were cancelled while it was silent.
        self.ignored_cancels: set[str] = set()
        self._kill_at = math.inf

    @classmethod
    async def spawn(cls, start: Start) -> Self:
        board = Board.create(slots=start.options.threads + start.options.concurrency)
        try:
            child = await Child.spawn("queues.worker.runner", start, board.descriptor)
        finally:
            os.close(board.descriptor)
        return cls(start.holder, child, board)

    @property
    def is_busy(self) -> bool:
        return bool(self.board.gauges[Gauge.BUSY_THREADS] or self.board.gauges[Gauge.BUSY_ASYNC])

    def is_silent(self, now: float, limit: float = _SILENCE) -> bool:
        return self.is_ready and now - self.board.gauges[Gauge.HEARTBEAT] > limit

    def stuck_jobs(self, now: float) -> list[Deadline]:
        return self.board.passed(now - STOP_GRACE)

    def drain(self, grace: float) -> None:
        self.child.link.send(Drain(grace))
        self._kill_at = min(self._kill_at, time.monotonic() + grace + 2 * STOP_GRACE + 1)
        if not self.is_ready:
            self.kill()

    def kill(self) -> None:
        self.was_killed = True
        self.child.kill()

    def kill_if_overdue(self, now: float) -> None:
        # A grace period is of no use to the other jobs of a process that cannot run them.
        if now > self._kill_at or (self.has_stuck_job and self.is_silent(now)):
            self.kill()

    def has_outgrown(self, mebibytes: int | None) -> bool:
        """Only after some work, or a limit below its size at start would let none be done."""
        memory, finished = self.board.gauges[Gauge.MEMORY], self.board.gauges[Gauge.FINISHED]
        return bool(mebibytes and finished and memory > mebibytes * limits.MIB)
