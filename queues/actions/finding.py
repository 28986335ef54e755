"""Walking through the jobs that match a query, however many they are."""

from collections.abc import Iterator, Sequence

from queues.core.query import JobQuery
from queues.core.records import StoredJob, WholeJob
from queues.store import get_store, listing, whole
from queues.store.calls import batches_by_queue

_PAGE = 1000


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
