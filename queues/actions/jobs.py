"""Acting on jobs that are named one by one, and adding jobs."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec

from queues.actions.actors import Actor, Permission
from queues.actions.audit import audited
from queues.actions.finding import locate, read_job
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.masking import restore_masked
from queues.core.options import PreparedJob
from queues.core.payload import ANY_ARGUMENTS, Parameter, Payload, PayloadEncoder
from queues.core.times import check_run_after
from queues.store import get_store, registry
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
    args: list[Any] | None,
    kwargs: dict[str, Any] | None,
    *,
    seen_at: int | None = None,
) -> Changed:
    """Whichever is None stays. Where the others still show a mask, the job keeps its real value."""
    actor.require("view_payloads", "retry", "enqueue")
    store = get_store()
    job = store.run(read_job(actor, job_id))
    spec = store.run(registry.task(job.record.task))
    stored = job.payload or Payload([], {})
    masker = store.settings.masker.knowing(stored)
    shown = masker.payload(stored)
    typed = Payload(
        shown.args if args is None else args, shown.kwargs if kwargs is None else kwargs
    )
    edited = restore_masked(typed, stored, masker)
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
