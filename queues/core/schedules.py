"""Recurring schedules: what they enqueue, and where they stand."""

import hashlib

import msgspec

from queues.core import limits, strict_json
from queues.core.errors import InvalidInput
from queues.core.options import JobTemplate, PreparedJob
from queues.core.recurrence import Recurrence
from queues.core.times import DAY, SECOND

# Workers confirm the schedules in their code this often.
DECLARE_EVERY = 10.0
UNDECLARED_AFTER = 25 * SECOND
FORGET_UNDECLARED_AFTER = 7 * DAY


class Schedule(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    queue_name: str
    task: str
    payload: str
    recurrence: Recurrence
    priority: int = 0
    # Whether a tick adds a job even while that of an earlier tick is unfinished.
    overlap: bool = False
    # Declared with `@task`. Such a schedule ticks only while a worker with that code runs.
    in_code: bool = False
    unique: str | bool = False

    @property
    def digest(self) -> str:
        return hashlib.blake2b(strict_json.encode(self), digest_size=8).hexdigest()

    def job(self) -> PreparedJob:
        template = JobTemplate(
            self.task, self.queue_name, self.priority, unique=self.unique, schedule=self.name
        )
        return template.prepare(self.payload)


class StoredSchedule(msgspec.Struct, frozen=True):
    schedule: Schedule
    digest: str
    next_at: int
    paused: bool
    skipped: int  # ticks that added no job, since an earlier one was unfinished
    recent: list[str]  # ids of its latest jobs, the newest first
    declared_at: int  # when a worker last confirmed it, if it is in code

    def is_orphaned(self, now: int) -> bool:
        """It was in code, but no running worker has it."""
        return self.schedule.in_code and now - self.declared_at > UNDECLARED_AFTER


def check_schedule_name(name: object) -> str:
    tidy = " ".join(name.split()) if isinstance(name, str) else ""
    if 0 < len(tidy) <= limits.TASK_NAME and tidy.isprintable():
        return tidy
    raise InvalidInput(
        f"A schedule's name is 1 to {limits.TASK_NAME} printable characters, not {name!r:.80}."
    )
