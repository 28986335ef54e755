"""The workers, and the tasks that they have published."""

from queues.actions.actors import Actor
from queues.actions.queues import order_worker
from queues.actions.worker_documents import (
    TaskDocument,
    WorkerDocument,
    task_documents,
    worker_documents,
)
from queues.api.bodies import Page
from queues.api.endpoints import Routes
from queues.api.problems import Refusal
from queues.store import registry

routes = Routes("Workers and tasks")


@routes.get("/workers", "view")
def list_workers(actor: Actor) -> Page[WorkerDocument]:
    """Those that went `silent` within the last hour too."""
    return Page(worker_documents(actor), None)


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
    return Page(task_documents(actor), None)


def _order(actor: Actor, worker_id: str, order: registry.WorkerOrder) -> None:
    if not order_worker(actor, worker_id, order):
        raise Refusal(404, f"There is no worker {worker_id!r:.120}.")
