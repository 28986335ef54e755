import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.core import checks
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from queues import declaring
from queues.backend import adopting
from queues.backend.results import AnyResult, AnyTask, normalized, result_of
from queues.core import names
from queues.core.errors import InvalidInput, JobNotFound
from queues.core.options import Backoff
from queues.jobs import Job, aget_job, get_job

_OPTIONS = ("retries", "backoff", "timeout")


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class TaskWithOptions(AnyTask):
    """From Django 6.1 on, `@task` passes these on."""

    retries: int | None = None
    backoff: Backoff | float | timedelta | None = None
    timeout: float | timedelta | None = None
    cron: str | None = None
    timezone: str | None = None


class Backend(BaseTaskBackend):
    task_class = TaskWithOptions
    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def validate_task(self, task: AnyTask) -> None:
        """Django calls this as a task is declared, which is how a worker comes to know it."""
        super().validate_task(task)
        try:
            names.check_queue_name(task.queue_name)
            self.adopt(task)
        except InvalidInput as error:
            raise InvalidTask(str(error)) from None

    def adopt(self, task: AnyTask) -> declaring.Task[..., Any]:
        if ours := adopting.known(task):
            return ours
        options = {name: self.options.get(name.upper()) for name in _OPTIONS}
        for name in (*_OPTIONS, "cron", "timezone"):
            if (value := getattr(task, name, None)) is not None:
                options[name] = value
        return adopting.adopt(task, self, options)

    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        known = [name.upper() for name in _OPTIONS]
        return [
            checks.Error(
                f"TASKS[{self.alias!r}] has the unknown option {name!r}.",
                hint=f"It takes {', '.join(known)}. The store is named in the JOBSITE setting.",
                id="queues.E100",
            )
            for name in self.options
            if name not in known
        ]

    def enqueue(self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]) -> AnyResult:
        job = self._ours(task).enqueue(*normalized(args), **normalized(kwargs))
        result = result_of(task, job.detail, self.alias)
        task_enqueued.send(type(self), task_result=result)
        return result

    async def aenqueue(
        self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> AnyResult:
        job = await self._ours(task).aenqueue(*normalized(args), **normalized(kwargs))
        result = result_of(task, job.detail, self.alias)
        await task_enqueued.asend(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> AnyResult:
        try:
            return self._result(get_job(result_id))
        except JobNotFound as error:
            raise TaskResultDoesNotExist(str(error)) from None

    async def aget_result(self, result_id: str) -> AnyResult:
        try:
            return self._result(await aget_job(result_id))
        except JobNotFound as error:
            raise TaskResultDoesNotExist(str(error)) from None

    def _ours(self, task: AnyTask) -> declaring.Task[..., Any]:
        self.validate_task(task)
        ours, run_after = self.adopt(task), task.run_after
        if (task.queue_name, task.priority, run_after) == (
            ours.queue_name,
            ours.spec.priority,
            None,
        ):
            return ours
        if run_after and timezone.is_naive(run_after):
            run_after = timezone.make_aware(run_after)
        return ours.using(
            queue_name=task.queue_name, priority=int(task.priority), run_after=run_after
        )

    def _result(self, job: Job) -> AnyResult:
        # A name from the store is never imported.
        if job.task not in adopting.adopted:
            autodiscover_modules("tasks")
            self.adopt_imported()
        if job.task not in adopting.adopted:
            raise JobNotFound(f"{job.task} is no task of django.tasks that this process imported.")
        return adopting.adopted[job.task].result(job.detail, self.alias)

    def adopt_imported(self) -> None:
        """Those declared for other backends too, since `using(backend=...)` can send them here."""
        for task in adopting.imported_tasks():
            if task.module_path not in declaring.known_tasks:
                # One that Jobsite cannot take is refused when it is sent here.
                with contextlib.suppress(InvalidInput):
                    self.adopt(task)
