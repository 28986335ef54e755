"""Jobs that are made of links in an OADA tree."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from queues.conf import Settings
from queues.core import limits, outcomes
from queues.core.failures import Error
from queues.core.payload import set_apart
from queues.core.query import JobQuery
from queues.core.records import Record, State, StoredJob, WholeJob
from queues.core.services import Origin
from queues.store import listing, reading, whole
from queues.store.calls import Operation, ScriptCall, ask, ask_all, together
from queues.store.scripts import ALWAYS, GROWS, Script

_PUT_LINKED = Script("put_linked", GROWS, "jobs", "figures", "log", "settle", "change")
_NOTE_TOLD = Script("note_told", ALWAYS, "jobs")

_CALL_JOBS = 250
_CALL_BYTES = 2 * limits.MIB


class Linked(msgspec.Struct, omit_defaults=True, gc=False):
    """What a job is to become. What is left out stays as it is."""

    key: str
    state: State
    origin: Origin
    was: int = 0  # when it entered the state that it was seen in; 0 if it was not there
    task: str | None = None
    payload: str | None = None
    whole_payload: str | None = None
    log: str | None = None
    attempts: int | None = None
    holder: str | None = None
    due_at: int | None = None
    started_at: int | None = None
    run_time: int | None = None
    ended_at: int | None = None  # only for the past, which is no news for the feed or the figures
    result: str | None = None
    error: str | None = None
    summary: tuple[str, ...] = ()
    cancelled_by: str | None = None
    is_cut: bool = False  # its arguments did not fit, and are left out

    def set_payload(self, payload: str) -> None:
        self.payload, self.whole_payload = set_apart(payload)

    def set_error(self, error: Error) -> None:
        outcome = outcomes.failed(self.key, 0, 0, error)
        self.error, self.summary = outcome.body, outcome.summary


def put_linked(settings: Settings, queue: str, entries: Sequence[Linked]) -> Operation[list[str]]:
    """Returns the keys of the jobs that had changed meanwhile, and were left alone."""
    late: list[str] = []
    first = size = 0
    for end, entry in enumerate(entries, 1):
        size += sum(len(text or "") for text in (entry.whole_payload, entry.log, entry.result))
        if end == len(entries) or end - first >= _CALL_JOBS or size >= _CALL_BYTES:
            request = {"entries": entries[first:end], "days_kept": settings.keep_daily_counts}
            late += map(bytes.decode, (yield from ask(ScriptCall(_PUT_LINKED, queue, request))))
            first, size = end, 0
    return late


def note_told(queue: str, fields_by_key: Mapping[str, Mapping[str, Any]]) -> Operation[None]:
    """Change fields of jobs' origins, whatever has become of the jobs. False removes a field."""
    entries = list(fields_by_key.items())
    starts = range(0, len(entries), _CALL_JOBS)
    yield from ask_all([ScriptCall(_NOTE_TOLD, queue, entries[n : n + _CALL_JOBS]) for n in starts])


def read_records(queue: str, keys: Sequence[str]) -> Operation[dict[str, Record]]:
    """Of those that are there."""
    reads = (reading.read_rows(queue, keys[n : n + 1000]) for n in range(0, len(keys), 1000))
    return {job.key: job.record for jobs in (yield from together(reads)) for job in jobs}


def read_some_whole(queue: str, keys: list[str]) -> Operation[tuple[list[WholeJob], list[str]]]:
    """As many of the jobs as fit one call, and the keys that are left."""
    jobs = yield from whole.read_whole(queue, keys)
    return [job for job in jobs if job], keys[len(jobs) :]


def linked_jobs(
    settings: Settings, queue: str, states: Iterable[State]
) -> Operation[list[StoredJob]]:
    """All that are in these states and have an origin."""
    query = JobQuery(states=tuple(states), only_queues=(queue,))
    found: list[StoredJob] = []
    cursor = None
    while True:
        page = yield from listing.find_jobs(query, settings.masker, limit=1000, cursor=cursor)
        found += (job for job in page.jobs if job.record.extra.origin)
        if not (cursor := page.next):
            return found
