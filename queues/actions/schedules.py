"""Acting on recurring schedules."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import msgspec

from queues import scheduling
from queues.actions.actors import Actor
from queues.actions.audit import audited
from queues.core.errors import JobsiteError
from queues.core.options import PreparedJob
from queues.core.recurrence import Recurrence
from queues.core.schedules import StoredSchedule, check_schedule_name
from queues.store import Store, get_store, schedules


class ScheduleNotFound(JobsiteError, LookupError):
    """No schedule has this name."""


_catalogues: WeakKeyDictionary[Store, schedules.Catalogue] = WeakKeyDictionary()


def list_schedules(actor: Actor) -> list[schedules.Listed]:
    """Only their names, so that a page costs its rows: `read_listed` gives those."""
    actor.require("view")
    store = get_store()
    found = store.run(_catalogues.setdefault(store, schedules.Catalogue()).listed())
    return [each for each in found if actor.has_queue(each.queue)]


def read_listed(listed: Sequence[schedules.Listed]) -> list[StoredSchedule]:
    return get_store().run(schedules.read_listed(listed))


def find_schedule(actor: Actor, name: str) -> StoredSchedule:
    name = check_schedule_name(name)
    found = get_store().run(schedules.find_schedule(name))
    if found is None:
        raise ScheduleNotFound(f"There is no schedule {name}.")
    actor.require(queue=found.schedule.queue_name)
    return found


def save_schedule(
    actor: Actor, name: str, job: PreparedJob, recurrence: Recurrence, overlap: bool = False
) -> StoredSchedule:
    """Create it, or replace the one of that name. `job` comes from `jobs.prepare_job`."""
    actor.require("manage_queues", "enqueue", queue=job.template.queue_name)
    schedule, store = scheduling.make_schedule(name, job, recurrence, overlap), get_store()
    if former := store.run(schedules.find_schedule(schedule.name)):
        actor.require(queue=former.schedule.queue_name)
        if isinstance(former.schedule.unique, str) and former.schedule.task == schedule.task:
            # Only Python can give a key, so an edit from elsewhere must not drop it.
            schedule = msgspec.structs.replace(schedule, unique=former.schedule.unique)
    with audited(actor, "save schedule", schedule.name, task=schedule.task, when=str(recurrence)):
        store.run(schedules.put_schedule(schedule))
    return find_schedule(actor, schedule.name)


def set_schedule_paused(actor: Actor, name: str, paused: bool) -> StoredSchedule:
    actor.require("manage_queues")
    schedule = find_schedule(actor, name).schedule
    with audited(actor, "pause schedule" if paused else "resume schedule", schedule.name):
        get_store().run(schedules.set_paused(schedule, paused))
    return find_schedule(actor, name)


def run_schedule_now(actor: Actor, name: str) -> str:
    """Returns the job's id."""
    actor.require("retry")
    schedule = find_schedule(actor, name).schedule
    with audited(actor, "run schedule", schedule.name) as entry:
        job_id = entry.detail["job"] = get_store().run(schedules.run_now(schedule))
    return job_id


def delete_schedule(actor: Actor, name: str) -> None:
    """Its jobs stay."""
    actor.require("manage_queues")
    schedule = find_schedule(actor, name).schedule
    with audited(actor, "delete schedule", schedule.name):
        get_store().run(scheduling.remove_schedule(schedule.name))
