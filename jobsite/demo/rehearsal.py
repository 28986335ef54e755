"""Plays a job in the past. Its task really runs, so its log, result and traceback are real."""

import contextlib
import inspect
import random
import socket
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from jobsite.demo import world
from jobsite.demo.flows import Arguments, Flow
from queues import Backoff, Context
from queues.core import failures, names, strict_json
from queues.core.records import AttemptEnd, Extra, Record, WholeJob
from queues.core.times import SECOND
from queues.core.updates import Level

Outages = dict[world.Service, list[range]]


class Rehearsal(world.World):
    """Both the world that the tasks see, with a clock of its own, and their contexts' reporter."""

    job_id = ""

    def __init__(self, outages: Outages, now: int) -> None:
        self.outages, self.now = outages, now
        self.number = 0
        self._clock = 0
        self._log: list[bytes] = []
        self._holder = f"{socket.gethostname().partition('.')[0]}-past/1"

    @contextlib.contextmanager
    def on_stage(self) -> Iterator[None]:
        present, world.current = world.current, self
        try:
            yield
        finally:
            world.current = present

    def is_down(self, service: world.Service) -> bool:
        return any(self._clock in outage for outage in self.outages[service])

    def sleep(self, seconds: float) -> None:
        self._clock += round(seconds * SECOND)

    async def asleep(self, seconds: float) -> None:
        self.sleep(seconds)

    def add_update(self, level: Level, status: object, data: object) -> None:
        self._log.append(strict_json.encode((self._clock, level, status, data, self.number)))

    def set_progress(self, share: float) -> None:
        pass

    def play(self, flow: Flow, due: int, arguments: Arguments) -> WholeJob:
        """The job as it is by now: it may still be scheduled, to start or for a retry."""
        spec = flow.task.spec
        enqueued = due - round(flow.delay * SECOND)
        prepared = flow.task.prepare(**arguments)
        record = Record("scheduled", spec.name, spec.priority, enqueued, enqueued, due)
        record.extra = Extra(unique=prepared.unique)
        job = WholeJob(spec.queue_name, names.new_keys(1)[0], record, prepared.payload.encode())
        self._log = []
        while record.state == "scheduled" and record.due_at < self.now:
            if not self._attempt(flow, job, arguments):
                break
        return job

    def _attempt(self, flow: Flow, job: WholeJob, arguments: Arguments) -> bool:
        """False if it would not be over yet."""
        record, policy = job.record, flow.task.spec.policy
        self.number = record.attempts + 1
        self._clock = started = record.due_at + round(random.lognormvariate(7.2, 0.7))
        result, error = self._call(flow, arguments)
        if self._clock >= self.now:
            return False
        record.attempts, record.holder = self.number, self._holder
        record.started_at, record.changed_at = started, self._clock
        record.run_time = self._clock - started
        outcome = "failure" if error else "success"
        job.attempt_ends += (
            AttemptEnd(self.number, outcome, self._holder, started, record.run_time, error),
        )
        job.raw_log = b"".join(line + b"\n" for line in self._log)
        record.extra = replace(
            record.extra,
            failures=record.extra.failures + bool(error),
            error_attempt=self.number if error else 0,
            error_line=error.line if error else "",
            kind=(error and error.kind) or "",
            fingerprint=error.fingerprint if error else "",
        )
        if not error:
            record.state, job.raw_result = "success", strict_json.encode(result)
        elif self.number > (policy.retries or 0):
            record.state = "failure"
        else:
            delay = (policy.backoff or Backoff()).before_retry(self.number)
            record.due_at = self._clock + round(delay * SECOND)
        return True

    def _call(self, flow: Flow, arguments: Arguments) -> tuple[Any, failures.Error | None]:
        context = [Context(self)] if flow.task.takes_context else []
        try:
            result = flow.task.func(*context, **arguments)
            if inspect.iscoroutine(result):
                # Nothing waits in the past, so one step runs it to its end.
                result.send(None)
        except StopIteration as done:
            return done.value, None
        except Exception as raised:
            from_the_task = raised.__traceback__ and raised.__traceback__.tb_next
            return None, failures.from_exception(raised.with_traceback(from_the_task))
        return result, None
