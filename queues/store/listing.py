"""Finding and counting the jobs that match a JobQuery."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.masking import Masker
from queues.core.query import JobQuery
from queues.core.records import StoredJob, decode_record
from queues.store import planning
from queues.store.calls import Operation, ScriptCall, ask, batches_by_queue, together
from queues.store.reading import read_rows, with_whole_payload
from queues.store.scripts import READS, Script
from queues.store.streams import Stream

_SCAN = Script("scan", READS, "streams")

# The most jobs that one script call looks at, which takes Redis two or three milliseconds.
_LARGEST_STEP = 1000
# A large payload costs a search about as much as this many small ones.
_LARGE_PAYLOAD_COST = 200
_INVERTED = bytes(range(255, -1, -1))


class Page(NamedTuple):
    jobs: list[StoredJob]
    # Where to go on. Only when this is None is the answer whole, however few jobs came.
    next: str | None
    # How many jobs there were to look at from this page's start. If `exact`, they all match.
    candidates: int
    exact: bool


def find_jobs(
    query: JobQuery,
    masker: Masker,
    *,
    limit: int = 50,
    cursor: str | None = None,
    budget: int = 50_000,
    by_time: bool = False,
    oldest_first: bool = False,
) -> Operation[Page]:
    """Up to `limit` jobs, in the order of `planning.plan`.

    Where no index answers the query, it stops after looking at about `budget` jobs.
    """
    if query.ids:
        jobs = yield from _find_by_id(query, masker)
        return Page(jobs, None, len(jobs), True)
    start = _position_of(cursor)
    plan = yield from planning.plan(query, start=start, by_time=by_time, oldest_first=oldest_first)
    merge = _Merge(query, masker, plan, limit)
    jobs = yield from merge.take(budget)
    following = merge.next_position()
    return Page(jobs, following.hex() if following else None, plan.size, plan.is_exact)


def count_jobs(query: JobQuery, masker: Masker) -> Operation[int | None]:
    """None if only a scan can tell: then add up the pages of `find_jobs`."""
    if query.ids:
        return len((yield from _find_by_id(query, masker)))
    plan = yield from planning.plan(query, by_time=True)
    return plan.size if plan.is_exact else None


def find_rows(job_ids: Iterable[str]) -> Operation[list[StoredJob]]:
    """The jobs with these ids that exist, deleted ones too."""
    batches = batches_by_queue(filter(None, map(names.split_id, job_ids)), _LARGEST_STEP)
    found = yield from together(read_rows(queue, keys) for queue, keys in batches)
    return [job for jobs in found for job in jobs]


def _find_by_id(query: JobQuery, masker: Masker) -> Operation[list[StoredJob]]:
    found = []
    for job in (yield from find_rows(query.ids)):
        whole = (yield from with_whole_payload(job)) if query.reads_arguments else job
        if query.matches(whole, masker):
            found.append(job)
    return found


def _position_of(cursor: str | None) -> bytes:
    try:
        position = bytes.fromhex(cursor or "")
        if not position or position[-names.KEY_LENGTH :].decode().isalnum():
            return position
    except ValueError:
        pass
    raise InvalidInput("The cursor is not one that a list of jobs gave.")


class _Unread(NamedTuple):
    stream: Stream
    step: int  # how many jobs to read next; it doubles, since most streams give a page few


class _Merge:
    """A heap of jobs that were read and of streams, each at the position of its next job."""

    def __init__(self, query: JobQuery, masker: Masker, plan: planning.Plan, limit: int) -> None:
        self._query, self._masker, self._plan, self._limit = query, masker, plan, limit
        self._sieve = planning.sieve(query)
        self._no_sieve: dict[str, list[str]] = {place: [] for place in self._sieve}
        self._heap: list[tuple[bytes, int, StoredJob | _Unread]] = []
        self._pushed = 0
        self._examined = 0

    def take(self, budget: int) -> Operation[list[StoredJob]]:
        # Only the streams with the best heads can be on the page: read those in one round trip.
        streams = sorted(self._plan.streams, key=lambda stream: self._rank(stream.head))
        leading = streams[: min(self._limit, 50)]
        step = min(max(2 * self._limit // max(len(leading), 2) + 1, 8), _LARGEST_STEP)
        for stream in streams[len(leading) :]:
            self._push(stream.head, _Unread(stream, step))
        yield from together(self._read(_Unread(stream, step)) for stream in leading)

        jobs: list[StoredJob] = []
        exact = self._plan.is_exact
        while self._heap and len(jobs) < self._limit:
            _, _, item = heapq.heappop(self._heap)
            if isinstance(item, _Unread):
                yield from self._read(item)
            elif exact or (yield from self._check(item)):
                jobs.append(item)
            if self._examined >= budget and not exact:
                break
        return jobs

    def next_position(self) -> bytes | None:
        return self._rank(self._heap[0][0]) if self._heap else None

    def _check(self, job: StoredJob) -> Operation[bool]:
        if job.is_preview and self._query.reads_arguments:
            self._examined += _LARGE_PAYLOAD_COST
            job = yield from with_whole_payload(job)
            if not self._passes_sieve(job):
                return False
        return self._query.matches(job, self._masker)

    def _passes_sieve(self, job: StoredJob) -> bool:
        """Redis saw only the preview, and to decode and mask a large payload takes long."""
        payload = job.raw_payload.lower()
        record = f"{job.record.task}\n{job.record.extra.error_line}".lower()
        return all(each.encode() in payload for each in self._sieve["in_payload"]) and all(
            each in record or each.encode() in payload for each in self._sieve["in_either"]
        )

    def _read(self, unread: _Unread) -> Operation[None]:
        stream, span = unread.stream, self._plan.span.starting_at(unread.stream.head)
        request = {
            "prefix": stream.prefix,
            "descending": span.descending,
            "limit": unread.step,
            **(self._sieve if stream.code in self._plan.inexact_codes else self._no_sieve),
        }
        reply = yield from ask(ScriptCall(_SCAN, stream.queue, request, span[:2]))
        examined, following, members, records, payloads = reply
        self._examined += examined
        skip = len(stream.prefix.encode())
        for member, raw, payload in zip(members, records, payloads, strict=True):
            key = member[-names.KEY_LENGTH :].decode()
            job = StoredJob(stream.queue, key, decode_record(raw or b""), payload or b"")
            self._push(member[skip:], job)
        if following:
            stream.head = following[skip:]
            self._push(stream.head, _Unread(stream, min(2 * unread.step, _LARGEST_STEP)))

    def _push(self, position: bytes, item: StoredJob | _Unread) -> None:
        self._pushed += 1
        heapq.heappush(self._heap, (self._rank(position), self._pushed, item))

    def _rank(self, position: bytes) -> bytes:
        """Sorts as the walk goes. Applied twice, it gives the position again."""
        return position.translate(_INVERTED) if self._plan.span.descending else position
