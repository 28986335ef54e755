"""Acting on jobs that are named one by one, and adding jobs."""

import functools
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec

from queues.actions.actors import Actor, Permission
from queues.actions.audit import audited
from queues.core import names
from queues.core.errors import InvalidInput, JobNotFound
from queues.core.masking import restore_masked
from queues.core.options import PreparedJob, TaskSpec
from queues.core.payload import ANY_ARGUMENTS, Parameter, Payload, PayloadEncoder
from queues.core.records import JobDetail
from queues.core.times import check_run_after
from queues.declaring import known_tasks
from queues.store import get_store, reading, registry
from queues.store.calls import Operation
from queues.store.changing import FOREVER, Change, Changed, change_jobs, new_action_id
from queues.store.enqueueing import enqueue, keys_for

# `retry` also runs a scheduled job now. `reschedule` needs a time.
JobVerb = Literal["retry", "reschedule", "cancel", "delete", "restore", "purge"]
NEEDS: dict[JobVerb, Permission] = {
    "retry": "retry",
    "reschedule": "retry",
    "cancel": "delete",
    "delete": "delete",
    "restore": "delete",
    "purge": "delete",
}
MOST_IDS = 1000


class UnknownTask(InvalidInput):
    """No worker has published a task of this name."""


def make_change(
    actor: Actor, verb: JobVerb, action: str, before: int, run_after: datetime | timedelta | None
) -> Change:
    if (verb == "reschedule") != (run_after is not None):
        raise InvalidInput("Rescheduling, and nothing else, takes a time to run at.")
    delay, run_at = (0, 0) if run_after is None else check_run_after(run_after)
    return Change(
        "retry" if verb == "reschedule" else verb, actor.name, action, before, delay, run_at
    )


def act_on_jobs(
    actor: Actor,
    verb: JobVerb,
    job_ids: Sequence[str],
    *,
    seen_at: int | None = None,
    run_after: datetime | timedelta | None = None,
) -> Changed:
    """`seen_at` is the store's time when the actor last saw the jobs: one that has changed state
    since is left alone, and so a double click acts once. The result says what each is now."""
    actor.require(NEEDS[verb])
    if len(job_ids) > MOST_IDS:
        raise InvalidInput(f"Name at most {MOST_IDS:,} jobs at once, or use a search.")
    jobs = [locate(actor, job_id) for job_id in job_ids]
    store = get_store()
    # Whoever cancels wants the job stopped, even if it has started meanwhile.
    before = FOREVER if seen_at is None or verb == "cancel" else seen_at + 1
    change = make_change(actor, verb, new_action_id(), before, run_after)
    # Only a job that is named by itself runs ahead of its dependencies, never one of a crowd.
    skips = verb == "retry" and len(jobs) == 1
    change = msgspec.structs.replace(change, skip_dependencies=skips)
    detail = {"run_after": str(run_after)} if run_after else {}
    target = " ".join(names.job_id(*job) for job in jobs)
    with audited(actor, verb, target, change.action, **detail) as entry:
        result = store.run(change_jobs(change, jobs))
        entry.total, entry.changed, entry.skipped = len(jobs), *map(len, result)
    return result


def edit_and_retry(
    actor: Actor,
    job_id: str,
    args: list[Any],
    kwargs: dict[str, Any],
    *,
    seen_at: int | None = None,
) -> Changed:
    """Where the new arguments still show a mask, the job keeps its real value."""
    actor.require("view_payloads", "retry", "enqueue")
    store = get_store()
    job = store.run(read_job(actor, job_id))
    spec = store.run(registry.task(job.record.task))
    stored = job.payload or Payload([], {})
    edited = restore_masked(Payload(args, kwargs), stored, store.settings.masker.knowing(stored))
    # Without the task, the old arguments' names have to stay, since masking goes by them.
    as_before = (*(Parameter(name, default="...") for name in stored.names), *ANY_ARGUMENTS)
    encoder = PayloadEncoder(job.record.task, spec.parameters if spec else as_before)
    payload = encoder.encode(edited.args, edited.kwargs, store.settings.max_payload)
    payload = store.settings.masker.remembering(payload, stored)
    with audited(actor, "edit", job.id) as entry:
        before = FOREVER if seen_at is None else seen_at + 1
        change = Change("retry", actor.name, entry.id, before, payload=payload)
        result = store.run(change_jobs(change, [(job.queue_name, job.key)]))
        entry.total, entry.changed, entry.skipped = 1, *map(len, result)
    return result


def read_job(actor: Actor, job_id: str) -> Operation[JobDetail]:
    """Deleted jobs too."""
    located = locate(actor, job_id)
    if job := (yield from reading.read_job(*located)):
        return job
    raise JobNotFound(f"There is no job {names.job_id(*located)}.")


def find_task(name: str) -> TaskSpec:
    return get_store().run(task_named(name))


def task_named(name: str) -> Operation[TaskSpec]:
    """A task that this process or any worker has registered."""
    name = name.strip()
    if task := known_tasks.get(name):
        return task.spec
    if spec := (yield from registry.task(name)):
        return spec
    raise UnknownTask(
        f"No task is named {name!r:.220}. A worker that has imported it must have run once."
    )


def prepare_job(
    spec: TaskSpec, args: Sequence[Any], kwargs: Mapping[str, Any], **options: Any
) -> PreparedJob:
    """`options` are those of `JobTemplate.using`."""
    payload = encoder_for(spec).encode(args, kwargs, get_store().settings.max_payload)
    return (spec.template().using(**options) if options else spec.template()).prepare(payload)


def enqueue_jobs(actor: Actor, prepared: Sequence[PreparedJob]) -> list[str]:
    """Returns the ids. For people: programs enqueue too much for an audit trail."""
    for job in prepared:
        actor.require("enqueue", queue=job.template.queue_name)
    keys = keys_for(prepared)
    with audited(actor, "enqueue", "") as entry:
        stand_ins = get_store().run(enqueue(prepared, keys))
        ids = [
            stand_ins.get(key) or names.job_id(job.template.queue_name, key)
            for job, key in zip(prepared, keys, strict=True)
        ]
        entry.target, entry.total = " ".join(ids[:MOST_IDS]), len(ids)
        entry.changed, entry.skipped = len(ids) - len(stand_ins), len(stand_ins)
    return ids


@functools.lru_cache(maxsize=1024)
def encoder_for(spec: TaskSpec) -> PayloadEncoder:
    return PayloadEncoder(spec.name, spec.parameters)


def locate(actor: Actor, job_id: str) -> tuple[str, str]:
    found = names.split_id(job_id)
    if not found:
        raise JobNotFound(f"{job_id!r:.120} is not a job id.")
    actor.require(queue=found[0])
    return found
