"""Finding jobs, reading one, and acting on one."""

import contextlib
from typing import Annotated, Any

import msgspec
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query

from queues.actions import bulk, finding, jobs
from queues.actions.actors import Actor
from queues.actions.downloads import download
from queues.actions.exporting import Export, Format
from queues.actions.job_documents import JobDocument, Presenter, UpdateDocument
from queues.api import bodies
from queues.api.bodies import Page
from queues.api.endpoints import Cursor, PageSize, Routes, Search
from queues.api.problems import Refusal, blaming, invalid
from queues.core import limits, names
from queues.core.errors import JobFailed, JobNotFound
from queues.core.query import JobQuery
from queues.core.records import FINISHED
from queues.core.search import parse_search
from queues.jobs import Job
from queues.store import dependencies, get_store, listing, reading, registry
from queues.store.changing import Changed

routes = Routes("Jobs")

# A page ends early once its jobs are this large.
_PAGE_BYTES = 16 * limits.MIB
_COUNTED_AT_ONCE = 10_000


class Count(msgspec.Struct):
    """While `next` is not null, pass it as `cursor` and add up the counts."""

    count: int
    next: str | None


class Updates(Page[UpdateDocument]):
    """To follow a running job, pass `resume` as the next `cursor`."""

    resume: str


class Dependencies(msgspec.Struct):
    """`blocked_by` is a job among `waits_for` that has failed, was cancelled or is gone."""

    waits_for: list[str]
    blocked_by: str | None
    followers: list[str]


class Edit(bodies.Body):
    """Whichever is left out stays. Where a mask is sent back, the job keeps its real value."""

    args: list[Any] | None = None
    kwargs: dict[str, Any] | None = None


def search(actor: Actor, q: str) -> JobQuery:
    with blaming("q"):
        return actor.narrow(parse_search(q))


@routes.get("/jobs", "view")
def list_jobs(
    actor: Actor, q: Search = "", limit: PageSize = 50, cursor: Cursor = ""
) -> Page[JobDocument]:
    """A page can be short, or even empty, and still have a `next`."""
    query, presenter = search(actor, q), Presenter(actor)
    page = _find(query, limit, cursor)
    items: list[JobDocument] = []
    size = 0
    for job in finding.whole_jobs(page.jobs, logs=False):
        if size > _PAGE_BYTES and not query.ids:
            return list_jobs(actor, q, len(items), cursor)
        if job.record.state in query.wanted_states:
            items.append(presenter.job(job))
            size += len(job.raw_payload) + len(job.raw_result)
    return Page(items, page.next)


@routes.get("/jobs/count", "view")
def count_jobs(
    actor: Actor, q: Search = "", verb: jobs.JobVerb | None = None, cursor: Cursor = ""
) -> Count:
    """With a `verb`, it counts the jobs that such a bulk action would touch."""
    store, query = get_store(), search(actor, q)
    if verb:
        with blaming("verb"):
            query = bulk.affected(actor, verb, query, store.run(registry.now()))
    count = None if cursor else store.run(listing.count_jobs(query, store.settings.masker))
    if count is not None:
        return Count(count, None)
    page = _find(query, _COUNTED_AT_ONCE, cursor)
    return Count(len(page.jobs), page.next)


@routes.get("/jobs/export", "view", result=("application/jsonl", "text/csv"))
def export_jobs(
    actor: Actor, request: HttpRequest, q: Search = "", format: Format = "jsonl"
) -> StreamingHttpResponse:
    """A `backup` is unmasked, needs the scope admin, and is what `jobsite jobs import` reads."""
    export = Export(actor, search(actor, q), format, q)
    return download(request, iter(export), export.content_type, f"jobs.{export.extension}")


@routes.get("/jobs/{job_id}", "view")
async def read_job(
    actor: Actor,
    job_id: str,
    wait: Annotated[
        float, Query(ge=0, le=bodies.LONGEST_WAIT, description="Seconds to wait for its end")
    ] = 0,
) -> JobDocument:
    """After a `wait`, the job's `state` tells whether it has ended."""
    store = get_store()
    job = await store.arun(finding.read_job(actor, job_id))
    if wait and job.record.state not in (*FINISHED, "deleted"):
        with contextlib.suppress(TimeoutError, JobFailed, JobNotFound):
            await Job(job.key, job).await_result(wait)
        job = await store.arun(finding.read_job(actor, job_id))
    return Presenter(actor).job(job)


@routes.get("/jobs/{job_id}/updates", "view", "view_payloads")
def list_updates(actor: Actor, job_id: str, cursor: Cursor = "") -> Updates:
    if cursor and not (cursor.isascii() and cursor.isdigit() and int(cursor) < 2**31):
        raise invalid("cursor", "It is not one that a list of updates gave.")
    store = get_store()
    job = store.run(finding.read_job(actor, job_id))
    part = store.run(reading.read_log(job.queue_name, job.key, int(cursor or 0)))
    following = str(part.end) if part.updates and part.end < part.size else None
    return Updates(Presenter(actor).updates(job, part.updates), following, str(part.end))


@routes.get("/jobs/{job_id}/dependencies", "view")
def list_dependencies(actor: Actor, job_id: str) -> Dependencies:
    store = get_store()
    job = store.run(finding.read_job(actor, job_id))

    def visible(ids: list[str]) -> list[str]:
        return [each for each in ids if (at := names.split_id(each)) and actor.has_queue(at[0])]

    return Dependencies(
        visible(store.run(dependencies.needs_of(job.queue_name, job.key))),
        next(iter(visible([job.record.extra.blocked_by])), None),
        visible(store.run(dependencies.followers_of(job.queue_name, job.key))),
    )


@routes.post("/jobs/{job_id}/retry", "view", "retry", example={})
def retry_job(actor: Actor, job_id: str, body: Edit) -> JobDocument:
    """It also runs a scheduled job now. New arguments need the scopes read and enqueue too."""
    if body.args is None and body.kwargs is None:
        return _act(actor, "retry", job_id)
    with blaming("kwargs" if body.args is None else "args"):
        _check("retry", jobs.edit_and_retry(actor, job_id, body.args, body.kwargs))
    return _show(actor, job_id)


@routes.post("/jobs/{job_id}/reschedule", "view", "retry", example={"delay": 3600})
def reschedule_job(actor: Actor, job_id: str, body: bodies.Timed) -> JobDocument:
    with blaming("run_after"):
        return _act(actor, "reschedule", job_id, run_after=body.when())


@routes.post("/jobs/{job_id}/cancel", "view", "delete")
def cancel_job(actor: Actor, job_id: str) -> JobDocument:
    """A running job stays `running` until its worker has stopped it."""
    return _act(actor, "cancel", job_id)


@routes.delete("/jobs/{job_id}", "view", "delete")
def delete_job(actor: Actor, job_id: str) -> JobDocument:
    """Its state becomes `deleted`, and it can be restored for a while."""
    return _act(actor, "delete", job_id)


@routes.post("/jobs/{job_id}/restore", "view", "delete")
def restore_job(actor: Actor, job_id: str) -> JobDocument:
    return _act(actor, "restore", job_id)


@routes.post("/jobs/{job_id}/purge", "delete")
def purge_job(actor: Actor, job_id: str) -> None:
    """This is final."""
    _check("purge", jobs.act_on_jobs(actor, "purge", [job_id]))


def _find(query: JobQuery, limit: int, cursor: str) -> listing.Page:
    store = get_store()
    with blaming("cursor"):
        return store.run(
            listing.find_jobs(query, store.settings.masker, limit=limit, cursor=cursor)
        )


def _act(actor: Actor, verb: jobs.JobVerb, job_id: str, **options: Any) -> JobDocument:
    _check(verb, jobs.act_on_jobs(actor, verb, [job_id], **options))
    return _show(actor, job_id)


def _show(actor: Actor, job_id: str) -> JobDocument:
    return Presenter(actor).job(get_store().run(finding.read_job(actor, job_id)))


def _check(verb: jobs.JobVerb, result: Changed) -> None:
    for job_id, state in result.unchanged.items():
        if state == "gone":
            raise JobNotFound(f"There is no job {job_id}.")
        if state == "duplicate":
            raise Refusal(409, f"Another unfinished job has the unique key of {job_id}.")
        if (verb, state) != ("cancel", "running"):  # which was asked for before
            raise Refusal(409, f"Cannot {verb} {job_id}, whose state is {state}.")
