"""A job as its producer sees it."""

import math
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Self

from queues.core import failures, names
from queues.core.errors import JobFailed, JobNotFound, NotCommitted
from queues.core.options import PreparedJob
from queues.core.payload import Payload
from queues.core.records import FINISHED, JobDetail, Record, State
from queues.core.times import check_seconds, to_datetime
from queues.core.updates import Update
from queues.store import get_store, reading
from queues.store.calls import Operation, each_of
from queues.store.changing import PROGRAM, Change, Verb, change_jobs

# A waiter is woken when its job ends, and looks this often in case that message is lost.
_POLL = 1.0


class Job:
    """A snapshot: `refresh` and `wait` bring it up to date."""

    __slots__ = ("_known", "awaits_commit", "is_duplicate", "key")

    def __init__(self, key: str, known: PreparedJob | JobDetail) -> None:
        self.key = key
        self._known = known
        self.awaits_commit = False
        # Enqueueing added nothing, and gave this job, which already had the unique key.
        self.is_duplicate = False

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.task} {self.state}>"

    @property
    def detail(self) -> JobDetail:
        """Built only when asked for, since most jobs that are enqueued are never looked at."""
        if isinstance(self._known, PreparedJob):
            template, now = self._known.template, time.time_ns() // 1000
            due = max(now + template.delay, template.run_at)
            state: State = "scheduled" if due > now else "queued"
            record = Record(state, template.task, template.priority, now, now, due)
            payload = self._known.payload.encode()
            self._known = JobDetail(template.queue_name, self.key, record, payload)
        return self._known

    @property
    def queue_name(self) -> str:
        known = self._known
        return known.template.queue_name if isinstance(known, PreparedJob) else known.queue_name

    @property
    def id(self) -> str:
        return names.job_id(self.queue_name, self.key)

    @property
    def task(self) -> str:
        return self.detail.record.task

    @property
    def state(self) -> State:
        return self.detail.record.state

    @property
    def is_finished(self) -> bool:
        return self.state in FINISHED

    @property
    def args(self) -> list[Any]:
        return (self.detail.payload or Payload([], {})).args

    @property
    def kwargs(self) -> dict[str, Any]:
        return (self.detail.payload or Payload([], {})).kwargs

    @property
    def priority(self) -> int:
        return self.detail.record.priority

    @property
    def attempts(self) -> int:
        return self.detail.record.attempts

    @property
    def progress(self) -> float | None:
        return 1.0 if self.state == "success" else self.detail.record.extra.progress

    @property
    def result(self) -> Any:
        """What the task returned; None until then."""
        return self.detail.result

    @property
    def error(self) -> failures.Error | None:
        """Why the last failed attempt failed; None if none did, or the job has succeeded."""
        return self.detail.error

    @property
    def enqueued_at(self) -> datetime:
        return to_datetime(self.detail.record.enqueued_at)

    @property
    def run_after(self) -> datetime:
        return to_datetime(self.detail.record.due_at)

    @property
    def started_at(self) -> datetime | None:
        """Of the latest attempt."""
        record = self.detail.record
        return to_datetime(record.started_at) if record.attempts else None

    @property
    def finished_at(self) -> datetime | None:
        return to_datetime(self.detail.record.changed_at) if self.is_finished else None

    @property
    def updates(self) -> list[Update]:
        """The log, read from the store each time. In a coroutine, use `aupdates`."""
        return get_store().run(reading.read_whole_log(self.queue_name, self.key))

    async def aupdates(self) -> list[Update]:
        return await get_store().arun(reading.read_whole_log(self.queue_name, self.key))

    def refresh(self) -> Self:
        return get_store().run(self._refresh())

    async def arefresh(self) -> Self:
        return await get_store().arun(self._refresh())

    def cancel(self) -> bool:
        """Whether there was anything to cancel. A running job ends once it has been stopped."""
        return get_store().run(self._change("cancel"))

    async def acancel(self) -> bool:
        return await get_store().arun(self._change("cancel"))

    def retry(self) -> bool:
        """Run a failure again, or a cancelled or scheduled job now. Returns whether it was one."""
        return get_store().run(self._change("retry"))

    async def aretry(self) -> bool:
        return await get_store().arun(self._change("retry"))

    def delete(self) -> bool:
        """An operator can restore it for a while. Returns False if it is running, or gone."""
        return get_store().run(self._change("delete"))

    async def adelete(self) -> bool:
        return await get_store().arun(self._change("delete"))

    def wait(self, timeout: float | timedelta | None = None) -> Any:
        """The result, once there is one. Raises JobFailed, or TimeoutError after `timeout`."""
        from queues.store.awaiting import watch_job

        store, pauses = get_store(), self._pauses(timeout)
        with watch_job(store, self.key) as pause:
            while not store.run(self._has_ended()) and (seconds := next(pauses, None)):
                pause(seconds)
        return self._outcome(timeout)

    async def await_result(self, timeout: float | timedelta | None = None) -> Any:
        """`wait`, for coroutines."""
        from queues.store.awaiting import awatch_job

        store, pauses = get_store(), self._pauses(timeout)
        async with awatch_job(store, self.key) as pause:
            while not await store.arun(self._has_ended()) and (seconds := next(pauses, None)):
                await pause(seconds)
        return self._outcome(timeout)

    def _pauses(self, timeout: float | timedelta | None) -> Iterator[float]:
        self._require_commit()
        seconds = math.inf if timeout is None else check_seconds("timeout", timeout)
        deadline = time.monotonic() + seconds
        return iter(lambda: min(max(deadline - time.monotonic(), 0), _POLL), 0)

    def _has_ended(self) -> Operation[bool]:
        found = _existing((yield from reading.await_job(self.queue_name, self.key)), self.id)
        if found.record.state in FINISHED:
            self._known = found
        else:
            self.detail.record = found.record
        return self.is_finished

    def _outcome(self, timeout: float | timedelta | None) -> Any:
        if self.state == "success":
            return self.result
        if not self.is_finished:
            seconds = check_seconds("timeout", timeout)
            raise TimeoutError(f"Job {self.id} is still {self.state} after {seconds:g} s.")
        error = self.error if self.state == "failure" else None
        raise JobFailed(self.id, error or failures.CANCELLED_ERROR)

    def _change(self, verb: Verb) -> Operation[bool]:
        self._require_commit()
        change = Change(verb, PROGRAM, skip_dependencies=verb == "retry")
        result = yield from change_jobs(change, [(self.queue_name, self.key)])
        if verb != "delete":
            yield from self._refresh()
        return bool(result.changed)

    def _refresh(self) -> Operation[Self]:
        self._require_commit()
        self._known = yield from read_detail(self.id)
        return self

    def _require_commit(self) -> None:
        if self.awaits_commit:
            raise NotCommitted(
                f"Job {self.id} is not stored: its transaction is still open, or was rolled "
                "back. Wait for it after the atomic() block, or use .using(on_commit=False)."
            )


def adopt_stand_ins(jobs: list[Job], stand_ins: dict[str, str]) -> Operation[None]:
    """Turn the jobs that `enqueue` did not add into those that stand in for them."""
    replaced = (
        [job for job in jobs if stand_ins.get(job.key, job.id) != job.id] if stand_ins else []
    )
    owners = dict.fromkeys(stand_ins[job.key] for job in replaced)
    found = dict(zip(owners, (yield from each_of(map(read_detail, owners))), strict=True))
    for job in replaced:
        owner = stand_ins[job.key]
        job.key, job.is_duplicate = owner[-names.KEY_LENGTH :], True
        if isinstance(detail := found[owner], JobDetail):
            job._known = detail


def read_detail(job_id: str) -> Operation[JobDetail]:
    found = names.split_id(job_id) if isinstance(job_id, str) else None
    if not found:
        raise JobNotFound(f"{job_id!r:.120} is not a job id.")
    return _existing((yield from reading.read_job(*found)), names.job_id(*found))


def _existing(detail: JobDetail | None, job_id: str) -> JobDetail:
    if not detail:
        raise JobNotFound(f"There is no job {job_id}. It may have expired.")
    if detail.record.state == "deleted":
        raise JobNotFound(f"Job {detail.id} was deleted.")
    return detail


def get_job(job_id: str) -> Job:
    """Raises JobNotFound."""
    detail = get_store().run(read_detail(job_id))
    return Job(detail.key, detail)


async def aget_job(job_id: str) -> Job:
    detail = await get_store().arun(read_detail(job_id))
    return Job(detail.key, detail)
