"""Queues, their figures and their failures."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from ninja import Query

from queues.actions import queues
from queues.actions.actors import Actor
from queues.actions.finding import whole_jobs
from queues.actions.job_documents import ErrorDocument, Presenter
from queues.actions.queue_documents import QueueDocument, queue_document
from queues.api import bodies
from queues.api.bodies import Page
from queues.api.endpoints import PageSize, Routes, Search
from queues.api.problems import Refusal, blaming, invalid
from queues.api.routes.jobs import search
from queues.core.figures import Figures, Step, Timing
from queues.core.options import QueueLimits
from queues.core.query import JobQuery
from queues.core.times import to_datetime
from queues.scheduling import LONGEST_REASON
from queues.store import get_store, health, history, layout, listing, summaries

routes = Routes("Queues")

Periods = Annotated[int, Query(ge=1, le=1500, description="How many, up to the current one")]
Limit = Annotated[int, Meta(ge=1, le=10**9)]


class NewPause(bodies.Body):
    """Without `until` or `seconds`, it lasts until the queue is resumed."""

    reason: Annotated[str, Meta(max_length=LONGEST_REASON)] = ""
    until: bodies.Instant | None = None
    seconds: bodies.Timeout | None = None


class NewLimits(bodies.Body):
    """Jobs running at once, and jobs started in any `per` seconds. One left out is lifted."""

    concurrency: Limit | None = None
    rate: Limit | None = None
    per: bodies.Timeout = 1


class Percentiles(msgspec.Struct):
    """Seconds."""

    p50: float | None
    p95: float | None
    p99: float | None


class Attempts(msgspec.Struct):
    """The attempts that ended, by how they ended."""

    success: int
    failure: int
    retry: int
    lost: int
    cancelled: int
    wait: Percentiles
    run: Percentiles


class Period(Attempts):
    start: datetime


class TaskFigures(Attempts):
    task: str


class FailureGroup(msgspec.Struct):
    """Its jobs are those of the search `group:ID`. `error` is that of the `latest` job."""

    id: str
    count: int
    first_seen: datetime
    last_seen: datetime
    queues: list[str]
    latest: str
    task: str
    error: ErrorDocument | None


class FailureGroups(msgspec.Struct):
    """The largest of `total` groups."""

    items: list[FailureGroup]
    next: None
    total: int


class StoreDocument(msgspec.Struct):
    """Memory is in bytes. A field is null where a managed store does not tell."""

    server: str | None
    durability: str
    used_memory: int | None
    max_memory: int | None


@routes.get("/queues", "view")
def list_queues(actor: Actor) -> Page[QueueDocument]:
    found = get_store().run(summaries.summarize_queues())
    return Page([queue_document(each) for each in found if actor.has_queue(each.name)], None)


@routes.get("/queues/{name}", "view")
def read_queue(actor: Actor, name: str) -> QueueDocument:
    return queue_document(get_store().run(summaries.summarize_queue(_known(actor, name))))


@routes.delete("/queues/{name}", "manage_queues")
def remove_queue(actor: Actor, name: str) -> None:
    """Only one without jobs, deleted ones too, or schedules. Its next job brings it back."""
    queues.remove_queue(actor, _known(actor, name))


@routes.post("/queues/{name}/pause", "view", "manage_queues", example={"reason": "Migration"})
def pause_queue(actor: Actor, name: str, body: NewPause) -> QueueDocument:
    """Running jobs finish, and new ones are still accepted."""
    until = bodies.instant_or_delay("until", body.until, "seconds", body.seconds)
    name = _known(actor, name)
    with blaming("until"):
        queues.pause_queue(actor, name, body.reason, until)
    return read_queue(actor, name)


@routes.post("/queues/{name}/resume", "view", "manage_queues")
def resume_queue(actor: Actor, name: str) -> QueueDocument:
    queues.resume_queue(actor, _known(actor, name))
    return read_queue(actor, name)


@routes.put("/queues/{name}/limits", "view", "manage_queues", example={"rate": 100, "per": 60})
def set_limits(actor: Actor, name: str, body: NewLimits) -> QueueDocument:
    """They hold at once, across all workers. The queue need not have had a job yet."""
    with blaming("per"):
        limits = QueueLimits(body.concurrency, body.rate, body.per)
    with blaming("name"):
        queues.set_limits(actor, name, limits)
    return read_queue(actor, name)


@routes.get("/queues/{name}/history", "view")
def read_history(
    actor: Actor, name: str, step: Step = "minute", count: Periods = 60
) -> Page[Period]:
    """The oldest period first. Days are those of UTC."""
    store = get_store()
    _check_kept(count, layout.QUEUE_SERIES[step].kept or store.settings.keep_daily_counts)
    periods = store.run(history.queue_history(_known(actor, name), step, count))
    return Page([Period(*_sums(each), to_datetime(start)) for start, each in periods.items()], None)


@routes.get("/queues/{name}/tasks", "view")
def read_task_figures(
    actor: Actor, name: str, step: Step | None = None, count: Periods = 1
) -> Page[TaskFigures]:
    """Each task's sums over the last periods, or without a `step`, over all time."""
    _check_kept(count, (layout.TASK_SERIES[step] if step else layout.ALL_TIME_SERIES).kept or 1)
    by_task = get_store().run(history.task_figures(_known(actor, name), step, count))
    return Page([TaskFigures(*_sums(by_task[task]), task) for task in sorted(by_task)], None)


@routes.get("/failures", "view")
def list_failure_groups(actor: Actor, q: Search = "", limit: PageSize = 50) -> FailureGroups:
    """Failures by cause. The search can have queue:, day:, since: and until:."""
    query = search(actor, q)
    places = JobQuery(queues=query.queues, only_queues=query.only_queues)
    if msgspec.structs.replace(query, since=None, until=None) != places:
        raise invalid("q", "Groups can be searched only by queue:, day:, since: and until:.")
    groups, total = get_store().run(summaries.failure_groups(query, [0, layout.FOREVER], limit))
    samples = get_store().run(listing.find_rows(each.sample_id for each in groups))
    errors = {job.id: Presenter(actor).job(job).error for job in whole_jobs(samples, logs=False)}
    items = [
        FailureGroup(
            each.fingerprint,
            each.size,
            to_datetime(each.first_seen),
            to_datetime(each.last_seen),
            each.queues,
            each.sample_id,
            each.sample_task,
            errors.get(each.sample_id),
        )
        for each in groups
    ]
    return FailureGroups(items, None, total)


@routes.get("/store", "view")
def read_store() -> StoreDocument:
    found = get_store().run(health.read_health())
    return StoreDocument(found.server, found.durability, found.used_memory, found.max_memory)


def _known(actor: Actor, name: str) -> str:
    actor.require(queue=name)
    if not get_store().run(summaries.queue_exists(name)):
        raise Refusal(404, f"There is no queue {name!r:.120}.")
    return name


def _check_kept(count: int, kept: int) -> None:
    if count > kept:
        raise invalid("count", f"At this step, the last {kept:,} periods are kept.")


def _sums(figures: Figures) -> tuple[int, int, int, int, int, Percentiles, Percentiles]:
    def percentiles(timing: Timing) -> Percentiles:
        return Percentiles(*(figures.percentile(timing, share) for share in (0.5, 0.95, 0.99)))

    return (
        figures["success"],
        figures["failure"],
        figures["retry"],
        figures["lost"],
        figures["cancelled"],
        percentiles("wait"),
        percentiles("run"),
    )
