"""Adding jobs."""

import dataclasses
import hashlib
from typing import Annotated, Any

import msgspec
from django.http import HttpResponse
from msgspec import Meta
from msgspec.structs import replace

from queues.actions.actors import Actor
from queues.actions.job_documents import JobDocument, Presenter
from queues.actions.tasks import encoder_for, task_named
from queues.api import bodies
from queues.api.endpoints import IdempotencyKey, Routes, json_response
from queues.api.problems import Refusal, blaming, invalid
from queues.core import limits, names, strict_json
from queues.core.errors import InvalidInput
from queues.core.options import JobTemplate, PreparedJob, TaskSpec
from queues.store import get_store, reading
from queues.store.calls import Operation
from queues.store.enqueueing import enqueue, keys_for

routes = Routes("Enqueueing")

Key = Annotated[str, Meta(min_length=1, max_length=limits.UNIQUE_KEY)]


class NewJob(bodies.Timed, kw_only=True):
    """An option that is left out is the task's. `backoff` is the wait before a retry."""

    task: bodies.TaskName
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    queue_name: bodies.QueueName | None = None
    priority: bodies.Priority | None = None
    retries: bodies.Retries | None = None
    backoff: bodies.Seconds | bodies.NewBackoff | None = None
    timeout: bodies.Timeout | None = None
    unique: Key | bool | None = None
    depends_on: Annotated[tuple[bodies.JobId, ...], Meta(max_length=limits.DEPENDENCIES)] = ()
    idempotency_key: Key | None = None


class NewJobs(bodies.Body):
    jobs: Annotated[list[NewJob], Meta(max_length=bodies.MOST_NEW_JOBS)]


class Receipt(msgspec.Struct, gc=False):
    """If it `is_duplicate` it was not added: `id` is the job that has its key."""

    id: str
    is_duplicate: bool


class EnqueuedJob(JobDocument, gc=False):
    is_duplicate: bool


_EXAMPLE = {"task": "shop.tasks.send_receipt", "args": [42], "kwargs": {"copy": True}}


@routes.post("/jobs", "enqueue", statuses=(201, 200), example=_EXAMPLE, result=EnqueuedJob)
async def enqueue_job(
    actor: Actor, body: NewJob, idempotency_key: IdempotencyKey = ""
) -> HttpResponse:
    """Answers 200 with the earlier job if one has the same unique or idempotency key."""
    if idempotency_key and body.idempotency_key not in (None, idempotency_key):
        raise invalid("idempotency_key", "It differs from the header Idempotency-Key.")
    body.idempotency_key = idempotency_key or body.idempotency_key
    store = get_store()
    (receipt,) = await store.arun(_add(actor, [body], "", ""))
    queue, key = names.split_id(receipt.id) or ("", "")
    job = await store.arun(reading.read_job(queue, key))
    if job is None:
        raise Refusal(404, f"Job {receipt.id} was stored, and has been removed since.")
    presenter = Presenter(dataclasses.replace(actor, permissions=actor.permissions | {"view"}))
    document = presenter.job_as(EnqueuedJob, job, is_duplicate=receipt.is_duplicate)
    return json_response(document, 200 if receipt.is_duplicate else 201)


@routes.post("/jobs/batch", "enqueue", statuses=(201,), example={"jobs": [_EXAMPLE]})
async def enqueue_jobs(
    actor: Actor, body: NewJobs, idempotency_key: IdempotencyKey = ""
) -> bodies.Page[Receipt]:
    """If one job is refused, none is stored. The same batch under the same key is stored once."""
    receipts = await get_store().arun(_add(actor, body.jobs, "jobs[{}].", idempotency_key))
    return bodies.Page(receipts, None)


def _add(actor: Actor, jobs: list[NewJob], place: str, batch_key: str) -> Operation[list[Receipt]]:
    """`place` says where in the body a job of that number is."""
    prepared: list[PreparedJob] = []
    specs: dict[str, TaskSpec] = {}
    # Neighbours that share their template are stored together, which is much faster.
    kinds: dict[object, tuple[JobTemplate, Any]] = {}
    limit = get_store().settings.max_payload
    try:
        for job in jobs:
            kind = (
                *(job.task, job.queue_name, job.priority, job.run_after, job.delay),
                *(job.retries, job.backoff, job.timeout, job.unique, job.depends_on),
            )
            if kind not in kinds:
                with blaming("task"):
                    spec = specs[job.task] = specs.get(job.task) or (
                        yield from task_named(job.task)
                    )
                kinds[kind] = _template(actor, spec, job), encoder_for(spec).encode
            template, encode = kinds[kind]
            try:
                payload = encode(job.args, job.kwargs, limit)
            except InvalidInput as error:
                raise invalid("kwargs" if job.kwargs and not job.args else "args", error) from None
            prepared.append(template.prepare(payload, _key(template, job.idempotency_key)))
    except Refusal as refusal:
        where = place.format(len(prepared))
        raise Refusal(refusal.status, f"{where}{refusal}", f"{where}{refusal.field}") from None

    if batch_key:
        prepared = _keyed(prepared, jobs, batch_key)
    keys = keys_for(prepared)
    ids = [
        names.job_id(job.template.queue_name, key) for job, key in zip(prepared, keys, strict=True)
    ]
    # Of several jobs with one idempotency key, only the first goes to the store.
    first = {job_id: number for number, job_id in reversed(list(enumerate(ids)))}
    sent = sorted(first.values())
    with blaming("depends_on"):
        stand_ins = yield from enqueue([prepared[n] for n in sent], [keys[n] for n in sent])
    return [
        Receipt(stand_ins.get(key, job_id), key in stand_ins or first[job_id] != number)
        for number, (job_id, key) in enumerate(zip(ids, keys, strict=True))
    ]


def _template(actor: Actor, spec: TaskSpec, job: NewJob) -> JobTemplate:
    with blaming("queue_name"):
        template = spec.template().using(queue_name=job.queue_name)
    # The task's own queue too: a worker of both would run it wherever it was put.
    for queue in (spec.queue_name, template.queue_name):
        actor.require(queue=queue)
    when, policy = job.when(), bodies.policy_of(job)
    with blaming("depends_on"):
        template = template.using(
            priority=job.priority,
            run_after=when,
            policy=policy,
            unique=job.unique,
            depends_on=job.depends_on,
        )
    for queue, _ in filter(None, map(names.split_id, template.depends_on)):
        actor.require(queue=queue)
    return template


def _key(template: JobTemplate, text: str | None) -> str:
    return names.key_from(f"{template.queue_name} {template.task} {text}") if text else ""


def _keyed(prepared: list[PreparedJob], jobs: list[NewJob], batch_key: str) -> list[PreparedJob]:
    """From the content too, so that a key which is used again by mistake loses no job."""
    content = hashlib.blake2b(strict_json.encode((batch_key, jobs))).hexdigest()
    keys = sorted(names.key_from(f"{content} {number}") for number in range(len(prepared)))
    return [replace(job, key=job.key or key) for job, key in zip(prepared, keys, strict=True)]
