"""The JSON forms of workers and of the tasks that they publish, which REST and `--json` share."""

from datetime import datetime
from typing import Literal

import msgspec

from queues.actions.actors import Actor
from queues.actions.tasks import all_tasks
from queues.core.options import Backoff, TaskSpec
from queues.core.times import to_datetime
from queues.store import get_store, registry


class WorkerDocument(msgspec.Struct):
    """A `remote` one works over this API. `capacity` and `busy` are jobs; `memory` is bytes."""

    id: str
    remote: bool
    host: str
    pid: int | None
    queues: list[str]
    status: Literal["running", "draining", "stopping", "silent"]
    capacity: int
    busy: int
    finished: int
    memory: int | None
    started_at: datetime
    seen_at: datetime


class TaskDocument(msgspec.Struct):
    name: str
    aliases: tuple[str, ...]
    signature: str
    doc: str
    queue_name: str
    priority: int
    unique: bool
    retries: int
    backoff: Backoff
    timeout: float | None


def worker_documents(actor: Actor) -> list[WorkerDocument]:
    actor.require("view")
    store = get_store()
    now = store.run(registry.now())
    return [
        WorkerDocument(
            each.id,
            each.remote,
            each.host,
            each.pid or None,
            list(filter(actor.has_queue, each.queues)),
            each.status if each.is_alive(now) else "silent",
            each.processes * (each.threads + each.concurrency),
            each.busy_threads + each.busy_async,
            each.finished,
            each.memory or None,
            to_datetime(each.started_at),
            to_datetime(each.seen_at),
        )
        for each in store.run(registry.workers())
        if actor.queues is None or actor.queues.intersection(each.queues)
    ]


def task_documents(actor: Actor) -> list[TaskDocument]:
    actor.require("view")
    specs = get_store().run(all_tasks())
    return [_task_document(spec) for spec in specs if actor.has_queue(spec.queue_name)]


def _task_document(spec: TaskSpec) -> TaskDocument:
    return TaskDocument(
        spec.name,
        spec.aliases,
        spec.signature,
        spec.doc,
        spec.queue_name,
        spec.priority,
        spec.unique,
        spec.policy.retries or 0,
        spec.policy.backoff or Backoff(),
        spec.policy.timeout,
    )
