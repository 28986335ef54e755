"""The lane of `def` jobs: a pool of threads."""

import contextlib
import ctypes
import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable

from queues.core.outcomes import Outcome
from queues.signals import job_started
from queues.worker import announcing, database
from queues.worker.attempts import Attempt, Interrupted, current_attempt
from queues.worker.deadlines import Deadlines

# An exception raised at the wrong line of these would leave a lock held that other jobs need.
_HOLDS_LOCKS = (
    os.path.dirname(logging.__file__),
    threading.__file__,
    queue.__file__,
    "<frozen importlib",
)
_interrupting = threading.Lock()


class ThreadLane:
    def __init__(
        self,
        size: int,
        deadlines: Deadlines,
        run_isolated: Callable[[Attempt], list[Outcome]] | None = None,
    ) -> None:
        self.size = size
        self._deadlines = deadlines
        self._run_isolated = run_isolated
        self._waiting: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
        for _ in range(size):
            threading.Thread(target=self._work, name=database.JOB_THREAD_NAME, daemon=True).start()

    @property
    def waiting(self) -> int:
        return self._waiting.qsize()

    def submit(self, attempt: Attempt) -> None:
        self._waiting.put(attempt)

    def take_waiting(self) -> list[Attempt]:
        taken = []
        with contextlib.suppress(queue.Empty):
            while True:
                taken.append(self._waiting.get_nowait())
        return taken

    def _work(self) -> None:
        thread = threading.get_ident()
        while True:
            attempt = self._waiting.get()
            elsewhere = self._run_isolated if attempt.isolated else None
            outcomes = elsewhere(attempt) if elsewhere else self._run(attempt, thread)
            attempt.has_ended = True
            if attempt.timeout or attempt.stop_reason:
                self._deadlines.end(attempt)
            if not elsewhere and announcing.has_news(attempt, outcomes):
                announcing.announce_end(attempt, outcomes)
                if database.any_opened:
                    database.refresh()
            attempt.outbox.add_outcomes(attempt, outcomes)

    def _run(self, attempt: Attempt, thread: int) -> list[Outcome]:
        if database.any_opened:
            database.refresh()
        if attempt.timeout:
            self._deadlines.start(attempt)
        try:
            try:
                attempt.thread, attempt.interrupt = thread, _interrupt
                if job_started.receivers:
                    announcing.announce_start(attempt)
                result = attempt.call()
            finally:
                attempt.interrupt = None
                if attempt.stop_reason:
                    _let_interruption_land()
        except BaseException as exception:
            outcomes = attempt.raised(exception)
        else:
            outcomes = attempt.returned(result)
        current_attempt.set(None)
        if database.any_opened:
            database.refresh()
        return outcomes


def _interrupt(attempt: Attempt) -> bool:
    """Raise Interrupted in the job's thread, as soon as that runs Python again."""
    with _interrupting:
        frame = sys._current_frames().get(attempt.thread)
        if not attempt.interrupt or not frame or frame.f_code.co_filename.startswith(_HOLDS_LOCKS):
            return False
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(attempt.thread), ctypes.py_object(Interrupted)
        )
        return True


def _let_interruption_land() -> None:
    """An interruption that is under way must be raised here, and not in the next job."""
    while _interrupting.locked():
        time.sleep(0)
    # Python looks for a pending exception whenever a function starts.
    (lambda: None)()
