"""The JSON form of a recurring schedule, which REST and `--json` share."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from queues.actions.actors import Actor
from queues.core.payload import decode_payload
from queues.core.schedules import StoredSchedule
from queues.core.times import to_datetime
from queues.store import get_store, layout, registry


class ScheduleDocument(msgspec.Struct):
    """One that is `in_code` is `orphaned`, and does not tick, while no worker has that code."""

    name: str
    task: str
    queue_name: str
    args: list[Any] | None
    kwargs: dict[str, Any] | None
    priority: int
    cron: str | None
    timezone: str | None
    every: float | None
    overlap: bool
    in_code: bool
    status: Literal["active", "paused", "orphaned"]
    next_run: datetime | None
    skipped: int
    recent_jobs: list[str]


def schedule_document(actor: Actor, stored: StoredSchedule, now: int = 0) -> ScheduleDocument:
    schedule, recurrence = stored.schedule, stored.schedule.recurrence
    is_orphaned = stored.is_orphaned(now or get_store().run(registry.now()))
    will_run = not (stored.paused or is_orphaned) and stored.next_at < layout.FOREVER
    shown = None
    if actor.can("view_payloads"):
        payload = decode_payload(schedule.payload)
        shown = get_store().settings.masker.knowing(payload).payload(payload)
    return ScheduleDocument(
        schedule.name,
        schedule.task,
        schedule.queue_name,
        shown.args if shown else None,
        shown.kwargs if shown else None,
        schedule.priority,
        recurrence.cron or None,
        recurrence.timezone if recurrence.cron else None,
        recurrence.every or None,
        schedule.overlap,
        schedule.in_code,
        "paused" if stored.paused else "orphaned" if is_orphaned else "active",
        to_datetime(stored.next_at) if will_run else None,
        stored.skipped,
        stored.recent,
    )
