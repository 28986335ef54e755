"""Finding one job by its id, and walking through those that match a query, however many."""

from collections.abc import Iterator, Sequence

from queues.actions.actors import Actor
from queues.core import names
from queues.core.errors import JobNotFound
from queues.core.query import JobQuery
from queues.core.records import JobDetail, StoredJob, WholeJob
from queues.store import get_store, listing, reading, whole
from queues.store.calls import Operation, batches_by_queue

_PAGE = 1000


def locate(actor: Actor, job_id: str) -> tuple[str, str]:
    found = names.split_id(job_id)
    if not found:
        raise JobNotFound(f"{job_id!r:.120} is not a job id.")
    actor.require(queue=found[0])
    return found


def read_job(actor: Actor, job_id: str) -> Operation[JobDetail]:
    """Deleted jobs too."""
    located = locate(actor, job_id)
    if job := (yield from reading.read_job(*located)):
        return job
    raise JobNotFound(f"There is no job {names.job_id(*located)}.")


def pages(query: JobQuery) -> Iterator[list[StoredJob]]:
    """The oldest first. `query` has been narrowed to its actor. A scan yields empty pages too."""
    store, cursor = get_store(), None
    while True:
        page = store.run(
            listing.find_jobs(
                query,
                store.settings.masker,
                limit=_PAGE,
                cursor=cursor,
                by_time=True,
                oldest_first=True,
            )
        )
        yield page.jobs
        if not (cursor := page.next):
            return


def count_matching(query: JobQuery) -> int:
    """By a scan, if no index tells."""
    store = get_store()
    total = store.run(listing.count_jobs(query, store.settings.masker))
    return sum(map(len, pages(query))) if total is None else total


def whole_jobs(rows: Sequence[StoredJob], *, logs: bool) -> Iterator[WholeJob]:
    """The rest of each row, read a few megabytes at a time. Jobs that are gone are left out."""
    by_queue = batches_by_queue(((row.queue_name, row.key) for row in rows), len(rows))
    readers = {queue: _read(queue, keys, logs) for queue, keys in by_queue}
    return filter(None, (next(readers[row.queue_name]) for row in rows))


def _read(queue: str, keys: list[str], logs: bool) -> Iterator[WholeJob | None]:
    while keys:
        jobs = get_store().run(whole.read_whole(queue, keys, logs=logs))
        keys = keys[len(jobs) :]
        yield from jobs
