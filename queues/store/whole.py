"""Whole jobs, with their own times, attempts and logs: out of the store, and into it."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from queues.core import limits, strict_json
from queues.core.payload import set_apart
from queues.core.records import AttemptEnd, Note, Record, WholeJob
from queues.store.calls import Operation, ScriptCall, ask, batches_by_queue
from queues.store.reading import decode_detail
from queues.store.registry import register_queue
from queues.store.scripts import ALWAYS, GROWS, READS, Script

_READ_WHOLE = Script("read_whole", READS, "jobs", "log", "detail")
_PUT_WHOLE = Script("put_whole", GROWS, "jobs", "log")
_ANNOUNCE_WAITING = Script("announce_waiting", ALWAYS, "jobs", "subscribers")

# One call stays within a few milliseconds.
_CALL_JOBS = 200
_CALL_BYTES = 512 * limits.KIB


class _Entry(msgspec.Struct, omit_defaults=True, gc=False):
    key: str
    record: tuple[Any, ...]
    payload: str
    whole_payload: str | None = None
    result: str | None = None
    ends: list[tuple[int, tuple[str, str, int, int, str]]] = []
    notes: tuple[Note, ...] = ()
    log: str | None = None
    needs: tuple[str, ...] = ()


def read_whole(
    queue: str, keys: Sequence[str], *, logs: bool = True
) -> Operation[list[WholeJob | None]]:
    """The jobs of the first keys, as many as fit one call. None stands for one that is gone."""
    request = {"keys": keys[:_CALL_JOBS], "bytes": _CALL_BYTES, "logs": logs}
    replies = yield from ask(ScriptCall(_READ_WHOLE, queue, request))
    jobs: list[WholeJob | None] = []
    for key, reply in zip(keys, replies, strict=False):
        job = None
        if reply:
            job = decode_detail(WholeJob, queue, key, reply[0])
            job.raw_log, job.needs = reply[1], tuple(map(bytes.decode, reply[2]))
        jobs.append(job)
    return jobs


def put_whole(jobs: Iterable[WholeJob]) -> Operation[int]:
    """Store the jobs whose ids and unique keys are free, and return how many those were.

    `jobs` is read as the work goes on, so it may be of any length. Nobody here holds a job that
    was running, so that one is queued again. Figures are left to `history.add_history`.
    """
    unsent: dict[str, list[_Entry]] = {}
    dependants: list[tuple[str, str]] = []
    stored = size = 0
    for job in jobs:
        if job.queue_name not in unsent:
            yield from register_queue(job.queue_name)
        entries = unsent.setdefault(job.queue_name, [])
        entries.append(entry := _entry(job))
        size += len(job.raw_payload) + len(job.raw_result) + len(job.raw_log)
        size += sum(len(end[-1]) for _, end in entry.ends) + limits.KIB * len(job.needs)
        if job.needs:
            dependants.append((job.queue_name, job.key))
        if len(entries) >= _CALL_JOBS or size >= _CALL_BYTES:
            stored += yield from _send(unsent)
            size = 0
    stored += yield from _send(unsent)
    # Only now, or a dependency that comes later among the jobs would be taken for gone.
    for queue, keys in batches_by_queue(dependants, _CALL_JOBS):
        yield from ask(ScriptCall(_ANNOUNCE_WAITING, queue, {"keys": keys}))
    return stored


def _send(unsent: dict[str, list[_Entry]]) -> Operation[int]:
    stored = 0
    for queue, entries in unsent.items():
        if entries:
            stored += yield from ask(ScriptCall(_PUT_WHOLE, queue, entries))
            entries.clear()
    return stored


def _entry(job: WholeJob) -> _Entry:
    entry = _Entry(
        job.key, (), *set_apart(job.raw_payload.decode()), notes=job.notes, needs=job.needs
    )
    if job.raw_result != b"null":
        entry.result = job.raw_result.decode()
    if job.raw_log:
        entry.log = job.raw_log.decode()
    # A success has no entry of its own: its record tells of it.
    ends = {end.number: end for end in job.attempt_ends if end.outcome != "success"}
    ended = max(ends, default=0)
    entry.ends = [(n, _ending(end)) for n, end in ends.items() if n > ended - limits.ATTEMPTS_KEPT]
    record = _without_holder(job.record) if job.record.state == "running" else job.record
    large = len(entry.whole_payload or "")
    extra = replace(
        record.extra, large=large, ended=ended, log_size=0, awaited=False, waits=bool(job.needs)
    )
    entry.record = astuple(replace(record, extra=extra))
    return entry


def _ending(end: AttemptEnd) -> tuple[str, str, int, int, str]:
    error = strict_json.encode(end.error).decode() if end.error else ""
    return end.outcome, end.holder, end.started_at, end.run_time, error


def _without_holder(record: Record) -> Record:
    extra = replace(record.extra, cancelling=False, progress=None)
    if record.extra.cancelling:
        return replace(record, state="cancelled", extra=extra)
    # As when a worker shuts down: the attempt does not count.
    return replace(record, state="queued", attempts=max(record.attempts - 1, 0), extra=extra)
