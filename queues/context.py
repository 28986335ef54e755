"""What a running task can see of its job, and say about it."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Protocol

from queues.core.errors import InvalidInput, JobError
from queues.core.times import check_seconds
from queues.core.updates import Level


class Reporter(Protocol):
    """The worker's side of a context."""

    @property
    def job_id(self) -> str: ...
    @property
    def number(self) -> int: ...
    def add_update(self, level: Level, status: object, data: object) -> None: ...
    def set_progress(self, share: float) -> None: ...


class JobLog:
    """Each method takes a status and any JSON. None of them waits or fails."""

    def __init__(self, reporter: Reporter) -> None:
        self._add = reporter.add_update

    def trace(self, status: str, data: object = None) -> None:
        self._add("trace", status, data)

    def debug(self, status: str, data: object = None) -> None:
        self._add("debug", status, data)

    def info(self, status: str, data: object = None) -> None:
        self._add("info", status, data)

    def warning(self, status: str, data: object = None) -> None:
        self._add("warning", status, data)

    def error(self, status: str, data: object = None) -> None:
        self._add("error", status, data)


class Context:
    """The first argument of a task that has `takes_context=True`."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.log = JobLog(reporter)

    @property
    def job_id(self) -> str:
        return self._reporter.job_id

    @property
    def attempt(self) -> int:
        """1 for the first attempt. It goes on counting after a retry from the console."""
        return self._reporter.number

    def progress(self, share: float) -> None:
        """Say how far the job is, from 0 to 1. Values beyond that count as 0 or 1."""
        if math.isnan(share):
            raise InvalidInput("Progress is a number from 0 to 1, not nan.")
        self._reporter.set_progress(min(max(float(share), 0.0), 1.0))


class BatchJob(Context):
    """One of the jobs that a batch task is called with."""

    def __init__(
        self,
        reporter: Reporter,
        args: list[Any],
        kwargs: dict[str, Any],
        fail: Callable[[BaseException], None],
    ) -> None:
        super().__init__(reporter)
        self.args = args
        self.kwargs = kwargs
        self._fail = fail

    def fail(self, error: BaseException | str, kind: str | None = None) -> None:
        """End this job as if it had raised `error`, whatever the call as a whole comes to."""
        self._fail(error if isinstance(error, BaseException) else JobError(error, kind))


class Snooze(Exception):
    """Raise this in a task to have the job run again after a while. It costs no attempt."""

    def __init__(self, seconds: float | timedelta) -> None:
        super().__init__(seconds)
        self.seconds = check_seconds("A snooze", seconds)
