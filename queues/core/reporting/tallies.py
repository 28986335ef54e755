"""How a notification turns many jobs into few messages.

The first job of a group is told at once. Like ones are then counted for a window, which grows
while they keep coming. While a message waits for its endpoint, the counting goes on.
"""

from collections.abc import Callable

import msgspec

from queues.core.masking import Masker
from queues.core.records import JobDetail, Record
from queues.core.reporting.ledger import Change, Ledger, Tally
from queues.core.reporting.messages import Group
from queues.core.times import HOUR, SECOND, to_datetime

GROUPS = 20
_GROWTH = 4
_BETWEEN_MESSAGES = SECOND

Linker = Callable[[str], str | None]


def group_of(queue: str, job_id: str, record: Record, link: Linker) -> Group:
    """A group of this one job."""
    at, url = to_datetime(record.changed_at), link(f"jobs/{job_id}/")
    return Group(record.state, queue, record.task, 1, at, at, job_id, None, None, url)


def describe(group: Group, job: JobDetail, masker: Masker) -> None:
    if group.state == "failure" and (error := job.error):
        masker = masker.knowing(job.payload)
        # Masked before it is cut to a line, or the start of a secret could be left.
        group.error = msgspec.structs.replace(error, message=masker.text(error.message)).line
        group.kind = error.kind and masker.text(error.kind)


def cause_of(record: Record) -> str:
    fingerprint = record.extra.fingerprint if record.state == "failure" else ""
    return f"{record.state} {record.task} {fingerprint}"


def count(change: Change, cause: str, group: Group) -> None:
    ledger, now = change.ledger, change.now
    ledger.tallies = {k: t for k, t in ledger.tallies.items() if t.group.count or t.due_at > now}
    key = f"{group.queue_name} {cause}"
    if key not in ledger.tallies and len(ledger.tallies) >= GROUPS:
        key, group.task, group.queue_name = group.state, "", ""
    tally = ledger.tallies.get(key)
    if tally and tally.group.count:
        group.first_at, group.count = tally.group.first_at, group.count + tally.group.count
    else:
        change.is_news = True
    ledger.tallies[key] = Tally(group, tally.due_at, tally.window) if tally else Tally(group, 0, 0)


def next_message_at(ledger: Ledger) -> int | None:
    due = [tally.due_at for tally in ledger.tallies.values() if tally.group.count]
    if not due or ledger.outbox.waiting or ledger.paused:
        return None
    return max(min(due), ledger.told_at + _BETWEEN_MESSAGES)


def take_due(change: Change, window: float) -> list[Group]:
    """The groups of the next message, the largest first, if it is time for one."""
    ledger, now = change.ledger, change.now
    due_at = next_message_at(ledger)
    if due_at is None or due_at > now:
        return []
    groups, shortest = [], round(window * SECOND)
    for tally in ledger.tallies.values():
        if tally.group.count and tally.due_at <= now:
            groups.append(tally.group)
            tally.group = msgspec.structs.replace(tally.group, count=0)
            tally.window = max(min(tally.window * _GROWTH, HOUR), shortest)
            tally.due_at = now + tally.window
    ledger.told_at = now
    return sorted(groups, key=lambda group: -group.count)
