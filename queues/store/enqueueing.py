"""Storing new jobs."""

from collections.abc import Collection, Sequence

import msgspec

from queues.core import limits, names
from queues.core.errors import StoreError
from queues.core.options import NO_POLICY, JobTemplate, PreparedJob
from queues.core.payload import set_apart
from queues.core.records import Extra
from queues.store import dependencies
from queues.store.calls import Operation, ScriptCall, ask
from queues.store.registry import register_queue
from queues.store.scripts import GROWS, READS, Script

ADDING = ("jobs", "subscribers", "add")
_ENQUEUE = Script("enqueue", GROWS, *ADDING)
_FIND_UNIQUE = Script("find_unique", READS)

# One call stays within a few milliseconds.
_CALL_JOBS = 500
_CALL_BYTES = 512 * limits.KIB
# What a dependency counts as, in bytes.
_NEED_WEIGHT = 2 * limits.KIB


class Run(msgspec.Struct, omit_defaults=True, gc=False):
    """Jobs that differ only in key and payload, as lua/lib/add.lua takes them."""

    task: str
    keys: list[str]
    payloads: list[str]
    priority: int = 0
    delay: int = 0
    run_at: int = 0
    extra: Extra | None = None
    whole_payload: str | None = None
    argument: int = 0  # which of the call's further arguments has the whole payload instead
    needs: list[str] | None = None


def keys_for(jobs: Sequence[PreparedJob]) -> list[str]:
    keys = names.new_keys(len(jobs))
    if len(jobs) == 1 and not jobs[0].key:
        return keys
    return [job.key or key for job, key in zip(jobs, keys, strict=True)]


def enqueue(jobs: Sequence[PreparedJob], keys: Sequence[str]) -> Operation[dict[str, str]]:
    """Store jobs under the keys that `keys_for` gave, in order.

    A job is not added if its key is taken, or an unfinished job has its unique key. The result
    maps the key of each such job to the id of the job that stands in for it. After a lost reply,
    a job that was added may be listed as its own stand-in.

    A StoreError has the jobs that are not known to be stored as its `unconfirmed`.
    """
    calls: list[ScriptCall] | None = None
    stand_ins: dict[str, str] = {}
    try:
        if len(jobs) == 1 and not jobs[0].template.depends_on:
            queue, run = jobs[0].template.queue_name, new_run(jobs[0], keys[0])
            calls = [_call(queue, [run])]
        else:
            needed = {job.template.depends_on for job in jobs if job.template.depends_on}
            unmet = yield from dependencies.unmet(each for ids in needed for each in ids)
            calls = _calls(jobs, keys, unmet)
        while calls:
            replies = yield calls
            if replies == [[]]:
                break
            answered = list(zip(calls, replies, strict=True))
            calls = [call for call, reply in answered if not isinstance(reply, list)]
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
                if reply:
                    stand_ins.update(
                        zip(map(bytes.decode, reply[::2]), map(owner_id, reply[1::2]), strict=True)
                    )
            for queue in {call.queue for call in calls}:
                yield from register_queue(queue)
    except StoreError as error:
        left = set(keys) if calls is None else {k for c in calls for r in c.request for k in r.keys}
        error.unconfirmed = [
            names.job_id(job.template.queue_name, key)
            for job, key in zip(jobs, keys, strict=True)
            if key in left
        ]
        raise
    return stand_ins


def find_unique(queue: str, uniques: Sequence[str]) -> Operation[list[str | None]]:
    """For up to 1,000 unique keys, the id of the unfinished job that has each."""
    owners = yield from ask(ScriptCall(_FIND_UNIQUE, queue, {"uniques": uniques}))
    return [owner_id(owner) if owner else None for owner in owners]


def new_run(job: PreparedJob, key: str, unmet: Collection[str] = ()) -> Run:
    template, (payload, whole) = job.template, set_apart(job.payload)
    run = Run(template.task, [key], [payload], template.priority, template.delay, template.run_at)
    if template.depends_on:
        run.needs = [each for each in template.depends_on if each in unmet] or None
    if whole:
        run.whole_payload = whole
    elif template.policy is NO_POLICY and not (
        job.unique or run.needs or template.schedule or template.untold
    ):
        return run
    run.extra = Extra(
        template.policy,
        large=len(whole or ""),
        unique=job.unique,
        waits=bool(run.needs),
        schedule=template.schedule,
        sent_delay=template.sent_delay,
        untold=template.untold,
    )
    return run


class _Load(msgspec.Struct):
    """The jobs of one call."""

    queue: str
    runs: list[Run] = []
    # Those that a further job can join. Its key keeps its place, as all get the same time.
    open_runs: dict[JobTemplate, Run] = {}
    room: int = _CALL_JOBS
    size: int = 0


def _calls(
    jobs: Sequence[PreparedJob], keys: Sequence[str], unmet: Collection[str]
) -> list[ScriptCall]:
    loads: list[_Load] = []
    latest: dict[str, _Load] = {}
    template = load = run = None
    for job, key in zip(jobs, keys, strict=True):
        payload = job.payload
        if job.template is not template:
            template = job.template
            load = latest.get(template.queue_name)
            run = load.open_runs.get(template) if load else None
        if load is None or not load.room or load.size > _CALL_BYTES:
            load = latest[template.queue_name] = _Load(template.queue_name)
            loads.append(load)
            run = None
        load.room -= 1
        is_plain = len(payload) <= limits.INLINE_PAYLOAD and not (job.unique or job.key)
        if is_plain and run:
            run.keys.append(key)
            run.payloads.append(payload)
            continue
        new = new_run(job, key, unmet)
        load.runs.append(new)
        load.size += len(payload) + _NEED_WEIGHT * len(new.needs or ())
        if is_plain and not new.needs:
            run = load.open_runs[template] = new
    return [_call(load.queue, load.runs) for load in loads]


def _call(queue: str, runs: list[Run]) -> ScriptCall:
    """Lua hashes every string that it makes, so a large payload is kept out of the request."""
    apart = []
    for run in runs:
        if run.whole_payload:
            apart.append(run.whole_payload)
            run.whole_payload, run.argument = None, len(apart)
    return ScriptCall(_ENQUEUE, queue, runs, tuple(apart), durable=True)


def owner_id(owner: bytes) -> str:
    text = owner.decode()
    return names.job_id(text[names.KEY_LENGTH :], text[: names.KEY_LENGTH])
