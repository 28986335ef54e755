"""Recurring schedules."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from ninja import Query

from queues.actions import schedules
from queues.actions.actors import Actor
from queues.actions.schedule_documents import ScheduleDocument, schedule_document
from queues.actions.tasks import find_task, prepare_job
from queues.api import bodies
from queues.api.endpoints import Cursor, PageSize, Routes
from queues.api.problems import blaming, invalid
from queues.core import limits
from queues.core.masking import restore_masked
from queues.core.payload import Payload, decode_payload
from queues.core.recurrence import Recurrence, check_zone
from queues.core.schedules import check_schedule_name
from queues.core.times import to_datetime
from queues.store import get_store, registry

routes = Routes("Schedules")


class NewSchedule(bodies.Body):
    """Give `cron` or `every`. Unless `overlap`, no job is added while the last is unfinished."""

    task: bodies.TaskName
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    queue_name: bodies.QueueName | None = None
    priority: bodies.Priority | None = None
    cron: str | None = None
    timezone: str | None = None
    every: bodies.Seconds | None = None
    overlap: bool = False


class NewRun(bodies.Body):
    name: Annotated[str, Meta(max_length=limits.TASK_NAME)]


class Run(msgspec.Struct):
    id: str


class Preview(msgspec.Struct):
    description: str
    upcoming: list[datetime]


@routes.get("/schedules", "view")
def list_schedules(
    actor: Actor, limit: PageSize = 100, cursor: Cursor = ""
) -> bodies.Page[ScheduleDocument]:
    """By name."""
    by_name = {each.name: each for each in schedules.list_schedules(actor)}
    following = sorted(name for name in by_name if name >= cursor)
    now = get_store().run(registry.now())
    found = schedules.read_listed([by_name[name] for name in following[:limit]])
    items = [schedule_document(actor, each, now) for each in found]
    return bodies.Page(items, following[limit] if following[limit:] else None)


@routes.get("/schedules/{path:name}", "view")
def read_schedule(actor: Actor, name: str) -> ScheduleDocument:
    return schedule_document(actor, schedules.find_schedule(actor, name))


@routes.put(
    "/schedules/{path:name}",
    *("view", "manage_queues", "enqueue"),
    example={"task": "shop.tasks.report", "cron": "0 6 * * MON", "timezone": "Europe/Berlin"},
)
def save_schedule(actor: Actor, name: str, body: NewSchedule) -> ScheduleDocument:
    """Create or replace it. Where a mask is sent back, the schedule keeps its real value."""
    recurrence = _recurrence(body.cron, body.every, body.timezone)
    with blaming("name"):
        name = check_schedule_name(name)
    with blaming("task"):
        spec = find_task(body.task)
    actor.require(queue=spec.queue_name)
    with blaming("queue_name"):
        queue = spec.template().using(queue_name=body.queue_name).queue_name
    with blaming("args"):
        former = _former(actor, name)
        masker = get_store().settings.masker.knowing(former)
        payload = restore_masked(Payload(body.args, body.kwargs), former, masker)
        options = {"queue_name": queue, "priority": body.priority}
        job = prepare_job(spec, payload.args, payload.kwargs, **options)
    with blaming("name"):
        return schedule_document(
            actor, schedules.save_schedule(actor, name, job, recurrence, body.overlap)
        )


@routes.patch("/schedules/{path:name}", "view", "manage_queues", example={"paused": True})
def pause_or_resume_schedule(actor: Actor, name: str, body: bodies.Pausing) -> ScheduleDocument:
    return schedule_document(actor, schedules.set_schedule_paused(actor, name, body.paused))


@routes.delete("/schedules/{path:name}", "manage_queues")
def delete_schedule(actor: Actor, name: str) -> None:
    """Its jobs stay."""
    schedules.delete_schedule(actor, name)


@routes.post("/schedule-runs", "retry", statuses=(201,), example={"name": "weekly report"})
def run_schedule_now(actor: Actor, body: NewRun) -> Run:
    """Add a job between ticks, even while the schedule is paused."""
    return Run(schedules.run_schedule_now(actor, body.name))


@routes.get("/schedule-preview", "view")
def preview_schedule(
    cron: str | None = None,
    timezone: str | None = None,
    every: Annotated[float | None, Query(description="Seconds")] = None,
) -> Preview:
    """The next five runs that a schedule with this timing would have."""
    recurrence = _recurrence(cron, every, timezone)
    upcoming = recurrence.upcoming(get_store().run(registry.now()))
    return Preview(str(recurrence), list(map(to_datetime, upcoming)))


def _recurrence(cron: str | None, every: float | None, timezone: str | None) -> Recurrence:
    if timezone is not None and every is not None:
        raise invalid("timezone", "An interval has no time zone. Use a cron line for that.")
    with blaming("timezone"):
        zone = check_zone("UTC" if timezone is None else timezone)
    with blaming("cron" if every is None else "every"):
        return Recurrence.checked(cron, every, zone)


def _former(actor: Actor, name: str) -> Payload:
    try:
        return decode_payload(schedules.find_schedule(actor, name).schedule.payload)
    except schedules.ScheduleNotFound:
        return Payload([], {})
