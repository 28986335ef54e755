"""Recurring schedules, limits and pauses that are set from Python, while the system runs."""

from datetime import datetime, timedelta, tzinfo

from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.options import NO_POLICY, PreparedJob, QueueLimits
from queues.core.recurrence import Recurrence
from queues.core.schedules import UNDECLARED_AFTER, Schedule, check_schedule_name
from queues.core.strict_json import storable
from queues.core.times import check_run_after, check_seconds
from queues.store import changing, get_store, registry, schedules
from queues.store.calls import Operation

LONGEST_REASON = 500


def make_schedule(name: str, job: PreparedJob, recurrence: Recurrence, overlap: bool) -> Schedule:
    if not isinstance(job, PreparedJob):
        raise InvalidInput(
            f"A schedule takes what task.prepare(...) returns, not {type(job).__name__}."
        )
    template = job.template
    if template.delay or template.run_at or template.depends_on or template.policy != NO_POLICY:
        raise InvalidInput(
            "Of the options of `using`, a schedule takes queue_name, priority and unique."
        )
    return Schedule(
        check_schedule_name(name),
        template.queue_name,
        template.task,
        job.payload,
        recurrence,
        template.priority,
        bool(overlap),
        unique=template.unique,
    )


def schedule(
    name: str,
    job: PreparedJob,
    *,
    cron: str | None = None,
    every: float | timedelta | None = None,
    timezone: str | tzinfo | None = None,
    overlap: bool = False,
) -> None:
    """Enqueue a job like `job`, made by `Task.prepare`, at each tick. Replaces one of that name."""
    made = make_schedule(name, job, Recurrence.checked(cron, every, timezone), overlap)
    get_store().run(schedules.put_schedule(made))


def unschedule(name: str) -> bool:
    """Returns whether there was such a schedule. Its jobs stay."""
    return get_store().run(remove_schedule(name))


def remove_schedule(name: str) -> Operation[bool]:
    found = yield from schedules.find_schedule(check_schedule_name(name))
    if found is None:
        return False
    now = yield from registry.now()
    if found.schedule.in_code and not found.is_orphaned(now):
        raise InvalidInput(
            f"The schedule {name} is declared in code. Remove it there, or pause it."
        )
    return (yield from schedules.delete_schedule(found.schedule, now - UNDECLARED_AFTER))


def set_limits(
    queue_name: str,
    *,
    concurrency: int | None = None,
    rate: int | None = None,
    per: float | timedelta = 1,
) -> None:
    """Across all workers, run at most `concurrency` jobs at once and start at most `rate` in any
    `per` seconds. A limit that is left out is lifted."""
    limits = QueueLimits(concurrency, rate, check_seconds("per", per))
    get_store().run(changing.set_limits(names.check_queue_name(queue_name), limits))


def pause_queue(
    queue_name: str, *, reason: str = "", until: datetime | timedelta | None = None
) -> None:
    """Running jobs finish, and new ones are still accepted."""
    queue, store = names.check_queue_name(queue_name), get_store()
    store.run(changing.pause_queue(queue, changing.PROGRAM, *store.run(check_pause(reason, until))))


def resume_queue(queue_name: str) -> None:
    get_store().run(changing.resume_queue(names.check_queue_name(queue_name)))


def check_pause(reason: str, until: datetime | timedelta | None) -> Operation[tuple[str, int]]:
    """The reason as it is stored, and the instant at which the pause ends."""
    if not isinstance(reason, str) or len(reason) > LONGEST_REASON:
        raise InvalidInput(f"The reason can have at most {LONGEST_REASON} characters.")
    end = changing.FOREVER
    if until is not None:
        delay, instant = check_run_after(until, "until")
        now = yield from registry.now()
        if (end := max(now + delay, instant)) <= now:
            raise InvalidInput("A pause has to end in the future.")
    return storable(reason.strip().replace("\0", ""), LONGEST_REASON), end
