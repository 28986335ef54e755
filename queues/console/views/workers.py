"""The table of workers, and telling one to drain or to stop."""

from typing import Any

from django.http import HttpResponse

from queues.actions.actors import Actor
from queues.actions.queues import order_worker
from queues.console import replies
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.sight import Sight
from queues.console.templating import link
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.core.search import term
from queues.core.workers import WorkerInfo
from queues.store import listing
from queues.store.calls import together
from queues.store.registry import WorkerOrder

_JOBS_SHOWN = 3


@page()
def workers(visit: Visit) -> HttpResponse:
    return visit.show("workers", title="Workers", section="workers")


@region("workers")
def worker_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    busy, listed = scene.queues_with("running"), {queue.name for queue in scene.queues}
    queries = (
        JobQuery(states=("running",), only_queues=busy, workers=(w.id,)) for w in scene.workers
    )
    pages = scene.read(
        together(
            listing.find_jobs(query, scene.masker, limit=_JOBS_SHOWN, oldest_first=True)
            for query in queries
        )
    )

    def row(worker: WorkerInfo, running: listing.Page) -> dict[str, Any]:
        return {
            "worker": worker,
            "key": worker.id.encode().hex(),
            "queues": [name for name in worker.queues if name in listed],
            "status": worker.status if worker.is_alive(scene.now) else "silent",
            "threads": worker.processes * worker.threads,
            "coroutines": worker.processes * worker.concurrency,
            "jobs": [(job, Sight(actor, scene.masker, job).arguments) for job in running.jobs],
            "more": running.candidates - len(running.jobs),
            "url": link("jobs", q=f"state:running {term('worker', worker.id)}"),
        }

    return {"rows": list(map(row, scene.workers, pages))}


def _order(visit: Visit) -> WorkerOrder:
    orders: dict[str, WorkerOrder] = {"drain": "drain", "stop": "stop"}
    if visit.text("order") not in orders:
        raise InvalidInput("A worker can be told to drain or to stop.")
    return orders[visit.text("order")]


@page("manage_queues")
def ask_order(visit: Visit) -> HttpResponse:
    grace = visit.scene.store.settings.shutdown_grace
    return visit.dialog("worker", order=_order(visit), worker=visit.text("worker"), grace=grace)


@page(method="POST")
def order(visit: Visit) -> HttpResponse:
    if order_worker(visit.actor, visit.text("worker"), _order(visit)):
        return replies.done(f"Told the worker to {_order(visit)}.")
    return replies.done("That worker has already gone.")
