"""Each queue at a glance, and its failures grouped by cause."""

from collections import Counter
from typing import NamedTuple

import msgspec

from queues.core import names, strict_json
from queues.core.failures import Error
from queues.core.options import NO_LIMITS, QueueLimits
from queues.core.query import JobQuery
from queues.core.records import State
from queues.core.times import SECOND
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask, together
from queues.store.reading import read_job
from queues.store.registry import queue_names
from queues.store.scripts import READS, Script
from queues.store.streams import Span, Stream, count_ranges, list_streams

_SUMMARY = Script("summary", READS, "jobs")


class Pause(NamedTuple):
    actor: str
    reason: str
    since: int
    until: int | None


class QueueSummary(NamedTuple):
    name: str
    read_at: int
    counts: dict[State, int]
    waiting_since: int | None  # when the job that has waited longest became due
    next_due: int | None
    pause: Pause | None
    expired: dict[State, int]  # how many jobs retention has removed
    limits: QueueLimits = NO_LIMITS
    feed_since: int | None = None  # the oldest event that a subscriber has yet to see
    exists: bool = True  # False if it was never used, or was removed and has had no job since


class FailureGroup(NamedTuple):
    fingerprint: str
    size: int
    first_seen: int
    last_seen: int
    queues: list[str]
    trend: list[int]
    sample_id: str
    sample_task: str
    sample: Error | None


class _Reading(msgspec.Struct, gc=False):
    now: int
    counts: dict[State, int]
    is_registered: bool = False
    oldest: int | None = None  # when the queued job that has waited longest became due
    next_due: int | None = None
    feed_since: int | None = None
    # The rest are fields of the queue's `control`.
    pause: str = ""
    paused_at: int = 0
    paused_until: int = 0
    concurrency: int | None = None
    rate: int | None = None
    period: int = SECOND
    expired_success: int = 0
    expired_cancelled: int = 0
    expired_deleted: int = 0


_decode_reading = msgspec.msgpack.Decoder(_Reading).decode
_NONE_EXPIRED = dict.fromkeys(layout.STATE_CODES, 0)


def summarize_queue(queue: str) -> Operation[QueueSummary]:
    read = _decode_reading((yield from ask(ScriptCall(_SUMMARY, queue, None))))
    pause, limits, waiting_since = None, NO_LIMITS, read.oldest
    if (until := read.paused_until) > read.now:
        actor, reason = strict_json.decode(read.pause)
        pause = Pause(actor, reason, read.paused_at, until if until < layout.FOREVER else None)
    if read.concurrency or read.rate:
        limits = QueueLimits(read.concurrency, read.rate, read.period / SECOND)
    if read.next_due and read.next_due <= read.now:
        # With no worker to move them, due jobs wait among the scheduled ones.
        waiting_since = min(waiting_since or read.next_due, read.next_due)
    expired = _NONE_EXPIRED.copy()
    expired["success"], expired["cancelled"] = read.expired_success, read.expired_cancelled
    expired["deleted"] = read.expired_deleted
    return QueueSummary(
        queue,
        read.now,
        read.counts,
        waiting_since,
        read.next_due,
        pause,
        expired,
        limits,
        read.feed_since,
        read.is_registered or any(read.counts.values()),
    )


def summarize_queues() -> Operation[list[QueueSummary]]:
    found = yield from together(map(summarize_queue, (yield from queue_names())))
    return [queue for queue in found if queue.exists]


def queue_exists(name: str) -> Operation[bool]:
    """`name` may be any text."""
    return name in (yield from queue_names()) and (yield from summarize_queue(name)).exists


def count_by_task(queue: str, state: State) -> Operation[dict[str, int]]:
    """For any state but `running` and `deleted`, which are not indexed by task."""
    streams = yield from list_streams(queue, layout.STATE_CODES[state], Span())
    return {stream.name: stream.count for stream in streams}


def count_by_kind(query: JobQuery) -> Operation[Counter[str]]:
    """Failures that have a kind. Of the query, only its queues and times count."""
    counts: Counter[str] = Counter()
    for stream in (yield from _streams(layout.BY_KIND, query)):
        counts[stream.name] += stream.count
    return counts


def count_by_deletion() -> Operation[Counter[str]]:
    """The jobs that can still be restored, by the id of the action that deleted them."""
    counts: Counter[str] = Counter()
    for stream in (yield from _streams(layout.STATE_CODES["deleted"], JobQuery())):
        counts[stream.name] += stream.count
    return counts


def count_by_period(state: State, query: JobQuery, instants: list[int]) -> Operation[list[int]]:
    """The stored jobs that entered `state` between each two neighbours of `instants`."""
    streams = yield from _streams(layout.STATE_CODES[state], query)
    return (yield from _count_ranges([s for s in streams if query.has_task(s.name)], instants))


def failure_groups(
    query: JobQuery, trend_instants: list[int], limit: int = 50
) -> Operation[tuple[list[FailureGroup], int]]:
    """The largest groups, and how many there are. Of the query, only queues and times count."""
    by_fingerprint: dict[str, list[Stream]] = {}
    for stream in (yield from _streams(layout.BY_GROUP, query)):
        by_fingerprint.setdefault(stream.name, []).append(stream)
    ranked = sorted(by_fingerprint.values(), key=lambda each: -sum(s.count for s in each))
    oldest = yield from _streams(layout.BY_GROUP, query, descending=False)
    oldest.sort(key=lambda stream: stream.head, reverse=True)
    first_seen = {stream.name: stream.head_instant for stream in oldest}
    groups = yield from together(
        _group(each, first_seen, trend_instants) for each in ranked[:limit]
    )
    return groups, len(ranked)


def _group(
    streams: list[Stream], first_seen: dict[str, int], instants: list[int]
) -> Operation[FailureGroup]:
    latest = max(streams, key=lambda stream: stream.head)
    key = latest.head[-names.KEY_LENGTH :].decode()
    sample = yield from read_job(latest.queue, key, whole=False)
    return FailureGroup(
        fingerprint=latest.name,
        size=sum(stream.count for stream in streams),
        first_seen=first_seen.get(latest.name, latest.head_instant),
        last_seen=latest.head_instant,
        queues=[stream.queue for stream in streams],
        trend=(yield from _count_ranges(streams, instants)),
        sample_id=names.job_id(latest.queue, key),
        sample_task=sample.record.task if sample else "",
        sample=sample.error if sample else None,
    )


def _streams(code: str, query: JobQuery, descending: bool = True) -> Operation[list[Stream]]:
    span = Span.between(query.since, query.until, descending)
    queues = filter(query.has_queue, (yield from queue_names()))
    found = yield from together(list_streams(queue, code, span) for queue in queues)
    return [stream for streams in found for stream in streams]


def _count_ranges(streams: list[Stream], instants: list[int]) -> Operation[list[int]]:
    counts = yield from together(count_ranges(stream, instants) for stream in streams)
    return [sum(each[n] for each in counts) for n in range(len(instants) - 1)]
