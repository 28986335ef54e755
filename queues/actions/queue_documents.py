"""The JSON form of a queue, which REST and `--json` share."""

from datetime import datetime

import msgspec

from queues.core.options import QueueLimits
from queues.core.records import State
from queues.core.times import SECOND, to_datetime
from queues.store.layout import FOREVER
from queues.store.summaries import QueueSummary


class PauseDocument(msgspec.Struct):
    actor: str
    reason: str
    since: datetime
    until: datetime | None


class QueueDocument(msgspec.Struct):
    """`oldest_wait` is how many seconds the job that has been due longest has waited."""

    name: str
    counts: dict[State, int]
    oldest_wait: float | None
    next_due: datetime | None
    pause: PauseDocument | None
    limits: QueueLimits


def queue_document(queue: QueueSummary) -> QueueDocument:
    pause = None
    if queue.pause:
        actor, reason, since, until = queue.pause
        end = to_datetime(until) if until else None
        pause = PauseDocument(actor, reason, to_datetime(since), end)
    waited = (queue.read_at - queue.waiting_since) / SECOND if queue.waiting_since else None
    next_due = to_datetime(queue.next_due) if queue.next_due and queue.next_due < FOREVER else None
    return QueueDocument(queue.name, queue.counts, waited, next_due, pause, queue.limits)
