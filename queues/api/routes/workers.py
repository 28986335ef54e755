"""The workers, and the tasks that they have published."""

from datetime import datetime
from typing import Literal

import msgspec

from queues.actions.actors import Actor
from queues.actions.queues import order_worker
from queues.api.bodies import Page
from queues.api.endpoints import Routes
from queues.api.problems import Refusal
from queues.core.options import Backoff, TaskSpec
from queues.core.times import to_datetime
from queues.declaring import known_tasks
from queues.store import get_store, registry

routes = Routes("Workers and tasks")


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


@routes.get("/workers", "view")
def list_workers(actor: Actor) -> Page[WorkerDocument]:
    """Those that went `silent` within the last hour too."""
    store = get_store()
    now = store.run(registry.now())
    items = [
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
    return Page(items, None)


@routes.post("/workers/{worker_id}/drain", "manage_queues")
def drain_worker(actor: Actor, worker_id: str) -> None:
    """It takes no more jobs, and exits when those that it has have ended."""
    _order(actor, worker_id, "drain")


@routes.post("/workers/{worker_id}/stop", "manage_queues")
def stop_worker(actor: Actor, worker_id: str) -> None:
    """It puts back the jobs that do not end within the grace period, and exits."""
    _order(actor, worker_id, "stop")


@routes.get("/tasks", "view")
def list_tasks(actor: Actor) -> Page[TaskDocument]:
    """What can be enqueued."""
    specs = {spec.name: spec for spec in get_store().run(registry.tasks())}
    specs |= {task.spec.name: task.spec for task in known_tasks.values()}
    visible = (specs[name] for name in sorted(specs) if actor.has_queue(specs[name].queue_name))
    return Page(list(map(_task_document, visible)), None)


def _order(actor: Actor, worker_id: str, order: registry.WorkerOrder) -> None:
    if not order_worker(actor, worker_id, order):
        raise Refusal(404, f"There is no worker {worker_id!r:.120}.")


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
