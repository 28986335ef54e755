"""Reading single jobs and their logs."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from queues.core import limits
from queues.core.failures import Error
from queues.core.records import AttemptEnd, JobDetail, Note, StoredJob, decode_record
from queues.core.updates import Update, decode_updates
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask
from queues.store.scripts import ALWAYS, READS, Script

Detail = TypeVar("Detail", bound=JobDetail)

_READ_JOB = Script("read_job", READS, "jobs", "detail")
_READ_ROWS = Script("read_rows", READS)
_READ_PAYLOAD = Script("read_payload", READS)
_READ_LOG = Script("read_log", READS, "jobs", "log")
_AWAIT = Script("await", ALWAYS, "jobs", "detail")

_decode_end = msgspec.msgpack.Decoder(tuple[str, str, int, int, str]).decode
_decode_error = msgspec.json.Decoder(Error).decode
_decode_notes = msgspec.msgpack.Decoder(tuple[Note, ...]).decode


class LogPart(NamedTuple):
    updates: list[Update]
    end: int  # the offset to go on from
    size: int  # of the whole log, in bytes


def read_job(queue: str, key: str, *, whole: bool = True) -> Operation[JobDetail | None]:
    """Deleted jobs too. Unless `whole`, a large payload comes as its preview."""
    reply = yield from ask(ScriptCall(_READ_JOB, queue, {"key": key, "whole": whole}))
    return decode_detail(JobDetail, queue, key, reply) if reply else None


def decode_detail(kind: type[Detail], queue: str, key: str, reply: list[Any]) -> Detail:
    """`reply` is from lua/lib/detail.lua."""
    now, raw, payload, result, notes, numbers, ends = reply
    record = decode_record(raw)
    job = kind(queue, key, record, payload or b"")
    job.read_at, job.raw_result, job.notes = now, result or b"null", _notes(notes or b"")
    decoded = (_attempt_end(number, end) for number, end in zip(numbers, ends, strict=True) if end)
    job.attempt_ends = tuple(end for end in decoded if end)
    if "success" in (record.state, record.extra.former_state):
        # A success needs no entry of its own, since its record never changes again.
        times = (record.started_at, record.run_time)
        job.attempt_ends += (AttemptEnd(record.attempts, "success", record.holder, *times),)
    return job


def read_rows(queue: str, keys: Sequence[str]) -> Operation[list[StoredJob]]:
    """Up to 1,000 jobs as lists show them. Those that are gone are left out."""
    records, payloads = yield from ask(ScriptCall(_READ_ROWS, queue, {"keys": keys}))
    return [
        StoredJob(queue, key, decode_record(raw), payload or b"")
        for key, raw, payload in zip(keys, records, payloads, strict=True)
        if raw
    ]


def with_whole_payload(job: StoredJob) -> Operation[StoredJob]:
    if not job.is_preview:
        return job
    payload = yield from ask(ScriptCall(_READ_PAYLOAD, job.queue_name, {"key": job.key}))
    return StoredJob(job.queue_name, job.key, job.record, payload or b"")


def read_log(queue: str, key: str, offset: int = 0, size: int = limits.MIB) -> Operation[LogPart]:
    """The updates that start at `offset` or later, within about `size` bytes.

    `offset` may be anywhere, so that the end of a long log can be read without the rest.
    """
    start = max(offset - 1, 0)
    # With room for the longest line, there is always one that ends.
    request = {"key": key, "offset": start, "bytes": max(size, 8 * limits.UPDATE)}
    total, pages = yield from ask(ScriptCall(_READ_LOG, queue, request))
    text = b"".join(page or b"" for page in pages)[start % layout.LOG_PAGE :]
    first = text.find(b"\n") + 1 if offset else 0
    last = text.find(b"\n", first + size) + 1 or text.rfind(b"\n") + 1
    return LogPart(decode_updates(text[first:last]), max(start + last, offset), total)


def read_whole_log(queue: str, key: str) -> Operation[list[Update]]:
    updates: list[Update] = []
    offset = 0
    while True:
        part = yield from read_log(queue, key, offset)
        updates += part.updates
        if part.end >= part.size or part.end == offset:
            return updates
        offset = part.end


def await_job(queue: str, key: str) -> Operation[JobDetail | None]:
    """Have the job's end published, for `queues.store.awaiting`.

    Until then, a large payload comes as its preview.
    """
    reply = yield from ask(ScriptCall(_AWAIT, queue, {"key": key}))
    return decode_detail(JobDetail, queue, key, reply) if reply else None


def _attempt_end(number: int, raw: bytes) -> AttemptEnd | None:
    try:
        outcome, holder, started_at, run_time, body = _decode_end(raw)
        error = _decode_error(body) if body else None
    except ValueError:
        return None
    return AttemptEnd(number, outcome, holder, started_at, run_time, error)


def _notes(raw: bytes) -> tuple[Note, ...]:
    try:
        return _decode_notes(raw) if raw else ()
    except ValueError:
        return ()
