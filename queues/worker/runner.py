"""The program of a runner process: it claims jobs and runs them until its supervisor says stop."""

import asyncio
import contextlib
import gc
import math
import os
import resource
import signal
import socket
import sys
import time
from pathlib import Path
from typing import NoReturn

from queues.core.errors import JobsiteError
from queues.store import events, get_store, registry
from queues.worker import loading, processes
from queues.worker.attempts import LOOP, THREADS
from queues.worker.board import Board, Gauge
from queues.worker.coroutines import run_job_loop
from queues.worker.deadlines import Deadlines
from queues.worker.messages import Drain, Isolate, Start
from queues.worker.pump import Pump
from queues.worker.reporting import reporting
from queues.worker.workload import Workload

_TICK = 0.02
_IDLE_TICK = 0.25
# Wake-ups are published, so this is only the net under them.
_POLL_EVERY = 3.0
# A job that was fetched ahead goes back after this many horizons.
_PATIENCE = 4


class Runner:
    def __init__(self, start: Start, link: processes.Link | None, board: Board) -> None:
        """Without a link to a supervisor, it is a guest in its process."""
        self._options, self._link, self._board = start.options, link, board
        self._store = get_store()
        self._deadlines = Deadlines(board)
        self._workload = Workload(start, self._deadlines)
        self._workload.isolates_suspects = link is not None
        self._pump = Pump(self._store, start.holder, self._workload)
        self._specs = loading.task_specs()
        self._stop_jobs_at: float | None = None  # set once draining
        self._poll_now = asyncio.Event()
        self._polls = 0
        self._weigh_at = 0.0
        self._not_ours: set[str] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            duties = [
                group.create_task(duty)
                for duty in (
                    self._pump.run(),
                    self._obey(),
                    self._poll(),
                    events.listen(self._store, self._on_event),
                )
            ]
            await self._tick_until_done()
            self._workload.narrator.sum_up(time.monotonic(), at_end=True)
            if self._workload.held and self._link:
                # Cleaning up would wait for the very jobs that do not stop.
                os._exit(0)
            for duty in duties:
                duty.cancel()

    @property
    def is_draining(self) -> bool:
        return self._stop_jobs_at is not None

    def drain(self, grace: float) -> None:
        asked = time.monotonic() + grace
        self._stop_jobs_at = min(asked, self._stop_jobs_at or asked)
        self._pump.claims_until = 0
        self._pump.took_jobs.set()

    async def _tick_until_done(self) -> None:
        idle_since_poll: tuple[int, int] | None = None
        while True:
            now = time.monotonic()
            stuck = self._tick(now)
            pump, workload = self._pump, self._workload
            if self._stop_jobs_at is not None:
                if workload.held <= stuck and pump.is_waiting and not pump.has_unsent:
                    return
            elif self._options.burst and self._polls and pump.is_idle:
                # A job may have added to any queue, so it takes one more look at all of them.
                if idle_since_poll is None or idle_since_poll[1] != workload.finished:
                    idle_since_poll = (self._polls, workload.finished)
                    self._poll_now.set()
                elif self._polls > idle_since_poll[0]:
                    return
            if not (workload.held or self._options.burst or self.is_draining):
                await events.nap(pump.took_jobs, _IDLE_TICK)
                self._show_busy()
            # After a nap too: a tick at once would keep the jobs that ended it from starting.
            if workload.held or self._options.burst or self.is_draining:
                await asyncio.sleep(_TICK)

    def _tick(self, now: float) -> int:
        """Returns how many jobs were told to stop and have not."""
        pump, workload, gauges = self._pump, self._workload, self._board.gauges
        leased = now < gauges[Gauge.LEASED_UNTIL]
        claiming = leased and self._stop_jobs_at is None
        if claiming and (now >= pump.claims_until or pump.has_jobs_in_sight):
            pump.outbox.wake()
        pump.claims_until = gauges[Gauge.LEASED_UNTIL] if claiming else 0
        workload.give_back_waiting(now, _PATIENCE * pump.horizon if claiming else 0)
        if not leased:
            workload.stop_all("lease")
        elif now >= (math.inf if self._stop_jobs_at is None else self._stop_jobs_at):
            workload.stop_all("shutdown")
        workload.narrator.sum_up(now)
        workload.solo_pool.end_idle(now)
        gauges[Gauge.HEARTBEAT], gauges[Gauge.FINISHED] = now, workload.finished
        self._show_busy()
        if now >= self._weigh_at:
            gauges[Gauge.MEMORY], self._weigh_at = _resident_memory(), now + _IDLE_TICK
        return self._deadlines.enforce(now)

    def _show_busy(self) -> None:
        gauges, intakes = self._board.gauges, self._workload.intakes
        gauges[Gauge.BUSY_THREADS] = intakes[THREADS].busy
        gauges[Gauge.BUSY_ASYNC] = intakes[LOOP].busy

    async def _obey(self) -> None:
        if self._link is None:
            return
        while message := await self._link.receive():
            if isinstance(message, Drain):
                self.drain(message.grace)
            elif isinstance(message, Isolate):
                self._workload.isolate(message.tasks)
        processes.die_with_group()

    async def _poll(self) -> NoReturn:
        while True:
            with contextlib.suppress(JobsiteError):
                known, local = await self._store.arun(registry.queues_for_workers())
                served = {*self._pump.feeds, *self._options.served_queues(local, self._specs)}
                self._not_ours = set(known).difference(served)
                for feed in map(self._pump.serve, served):
                    self._pump.stir(feed, look=True, check=bool(feed.held) or feed.ever_doubted)
                self._polls += 1
            await events.nap(self._poll_now, _POLL_EVERY)

    def _on_event(self, event: str, queue: str) -> None:
        feed = self._pump.feeds.get(queue)
        if feed and event == "wake":
            self._pump.stir(feed, look=True)
        elif feed and feed.held and event == "cancel":
            self._pump.stir(feed, check=True)
        elif event == events.CONNECTED or (not feed and queue not in self._not_ours):
            self._poll_now.set()


def _resident_memory() -> int:
    if sys.platform == "linux":
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    # macOS tells only the peak.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


async def _serve(start: Start, connection: socket.socket, board: Board) -> None:
    await Runner(start, await processes.Link.over(connection), board).run()
    # Exit handlers get their turn, but threads that jobs left running cannot keep the process.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(3)


def main() -> None:
    board = Board(int(sys.argv[3]))
    start, connection = loading.start_child()
    # What is loaded by now lives for good, and the collector need not walk it again.
    gc.freeze()
    with reporting(get_store()):
        run_job_loop(_serve(start, connection, board), start.options.concurrency)


if __name__ == "__main__":
    main()
