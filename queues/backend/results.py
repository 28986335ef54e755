"""A job as a TaskResult."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from django.conf import settings
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone
from django.utils.json import normalize_json

from queues.core import failures
from queues.core.payload import Payload
from queues.core.records import FINISHED, JobDetail
from queues.core.times import to_datetime

if TYPE_CHECKING:
    AnyTask: TypeAlias = Task[Any, Any]
    AnyResult: TypeAlias = TaskResult[Any, Any]
else:
    AnyTask, AnyResult = Task, TaskResult

_STATUSES = {
    "scheduled": TaskResultStatus.READY,
    "queued": TaskResultStatus.READY,
    "running": TaskResultStatus.RUNNING,
    "success": TaskResultStatus.SUCCESSFUL,
    "failure": TaskResultStatus.FAILED,
    "cancelled": TaskResultStatus.FAILED,
}


def normalized(value: Any) -> Any:
    """With Django's conversions. What those refuse is left for Jobsite, which says where it is."""
    try:
        return normalize_json(value)
    except (TypeError, ValueError, RecursionError):
        return value


def result_of(task: AnyTask, job: JobDetail, alias: str) -> AnyResult:
    record, payload = job.record, job.payload or Payload([], {})
    ends = {end.number: end for end in job.attempt_ends}
    errors = [end.error for end in job.attempt_ends if end.error]
    if record.state == "cancelled":
        errors.append(failures.CANCELLED_ERROR)
    last_start = _time(record.started_at) if record.attempts else None
    result: AnyResult = TaskResult(
        task=task,
        id=job.id,
        status=_STATUSES[record.state],
        enqueued_at=_time(record.enqueued_at),
        started_at=_time(job.attempt_ends[0].started_at) if ends else last_start,
        last_attempted_at=last_start,
        finished_at=_time(record.changed_at) if record.state in FINISHED else None,
        args=payload.args,
        kwargs=payload.kwargs,
        backend=alias,
        errors=list(map(_task_error, errors)),
        # Django counts the attempts by these.
        worker_ids=[ends.get(n + 1, record).holder for n in range(record.attempts)],
    )
    object.__setattr__(result, "_return_value", job.result)
    return result


def _task_error(error: failures.Error) -> TaskError:
    path = "builtins.TimeoutError" if error.kind == failures.TIMEOUT else "queues.JobError"
    return TaskError(
        exception_class_path=error.class_path or path, traceback=error.traceback or f"{error}\n"
    )


def _time(instant: int) -> datetime:
    moment = to_datetime(instant)
    return moment if settings.USE_TZ else timezone.make_naive(moment)
