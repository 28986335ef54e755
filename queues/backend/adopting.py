"""Registering Django's tasks as ours, with Django's context and signals around their attempts."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from django.tasks import Task, TaskContext
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask
from django.tasks.signals import task_finished, task_started

from queues import declaring
from queues.backend.results import AnyResult, AnyTask, normalized, result_of
from queues.core.errors import JobsiteError
from queues.core.records import JobDetail
from queues.jobs import Job, read_detail
from queues.signals import job_finished, job_started
from queues.store import get_store
from queues.store.calls import Operation
from queues.worker.attempts import current_attempt


@dataclass
class Adopted:
    task: AnyTask
    backend: BaseTaskBackend
    ours: declaring.Task[..., Any]

    def result(self, job: JobDetail, alias: str = "") -> AnyResult:
        task, alias = self.task, alias or self.backend.alias
        wanted: dict[str, Any] = {
            "backend": alias,
            "queue_name": job.queue_name,
            "priority": job.record.priority,
        }
        if any(getattr(task, name) != value for name, value in wanted.items()):
            # The job's queue may have left the backend's QUEUES since.
            with contextlib.suppress(InvalidTask):
                task = task.using(**wanted)
        return result_of(task, job, alias)

    def of_attempt(self, job: Job) -> Operation[AnyResult]:
        """A worker holds only the present attempt, so any earlier ones have to be read."""
        detail = job.detail
        if detail.record.extra.ended:
            with contextlib.suppress(JobsiteError):
                stored = yield from read_detail(job.id)
                ends = {end.number: end for end in (*stored.attempt_ends, *detail.attempt_ends)}
                detail.attempt_ends = tuple(ends.values())
        return self.result(detail)


# By the task's name.
adopted: dict[str, Adopted] = {}


def known(task: AnyTask) -> declaring.Task[..., Any] | None:
    found = adopted.get(task.module_path)
    return found.ours if found and found.task.func is task.func else None


def adopt(
    task: AnyTask, backend: BaseTaskBackend, options: dict[str, Any]
) -> declaring.Task[..., Any]:
    ours: declaring.Task[..., Any] = declaring.task(
        _callable_by_worker(task),
        queue_name=task.queue_name,
        priority=int(task.priority),
        **{"takes_context": task.takes_context, **options},
    )
    # Django does so when it hears of one.
    ours.logs_own_failures = True
    adopted[task.module_path] = adopted[ours.name] = Adopted(task, backend, ours)
    job_started.connect(_on_start, sender=ours)
    job_finished.connect(_on_end, sender=ours)
    return ours


def imported_tasks() -> Iterator[AnyTask]:
    for module in list(sys.modules.values()):
        # Going by `type` leaves lazy objects asleep.
        values = list(getattr(module, "__dict__", {}).values())
        yield from (each for each in values if issubclass(type(each), Task))


def _callable_by_worker(task: AnyTask) -> Callable[..., Any]:
    func, path = task.func, task.module_path

    def with_context(args: tuple[Any, ...]) -> Operation[tuple[Any, ...]]:
        attempt = current_attempt.get()
        assert attempt
        result = yield from adopted[path].of_attempt(attempt.job)
        return (TaskContext(task_result=result), *args[1:])

    def call(*args: Any, **kwargs: Any) -> Any:
        if task.takes_context:
            args = get_store().run(with_context(args))
        return normalized(func(*args, **kwargs))

    async def acall(*args: Any, **kwargs: Any) -> Any:
        if task.takes_context:
            args = await get_store().arun(with_context(args))
        return normalized(await func(*args, **kwargs))

    return functools.wraps(func)(acall if inspect.iscoroutinefunction(func) else call)


def _on_start(sender: declaring.Task[..., Any], job: Job, **_: Any) -> None:
    origin = adopted[sender.name]
    result = get_store().run(origin.of_attempt(job))
    task_started.send_robust(type(origin.backend), task_result=result)


def _on_end(
    sender: declaring.Task[..., Any], job: Job, exception: BaseException | None, **_: Any
) -> None:
    if not job.is_finished:
        return
    origin = adopted[sender.name]
    result = get_store().run(origin.of_attempt(job))
    send = functools.partial(task_finished.send_robust, type(origin.backend), task_result=result)
    if exception is None:
        send()
        return
    # Receivers, Django's own log among them, look for the exception in `sys.exc_info()`.
    traceback = exception.__traceback__
    try:
        raise exception
    except BaseException:
        exception.__traceback__ = traceback
        send()
