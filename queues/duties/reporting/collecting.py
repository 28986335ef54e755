"""From the feed into the ledgers. A ledger notes its position with what it took, so each job
counts once, however often its event comes."""

import functools
from collections.abc import Sequence
from typing import Any

import msgspec

from queues.conf import Settings
from queues.core import limits, strict_json
from queues.core.failures import Error
from queues.core.job_documents import Documenter
from queues.core.records import AttemptEnd, JobDetail, StoredJob
from queues.core.reporting import runs, tallies
from queues.core.reporting.columns import RowMaker
from queues.core.reporting.ledger import Change, Ledger
from queues.core.reporting.messages import Group, Notice, ReportRow, Rows
from queues.core.reporting.rules import Notification, Report
from queues.core.times import to_datetime
from queues.duties.feeds import FeedConsumer
from queues.store import Store, ledgers, reading, whole
from queues.store.calls import Operation
from queues.store.feed import Event

_AT_ONCE = 200
_LARGEST_JOB = 64 * limits.KIB


def collector(store: Store) -> FeedConsumer:
    return FeedConsumer(store, ledgers.SUBSCRIBER, lambda *news: store.arun(collect(store, *news)))


def collect(store: Store, queue: str, events: list[Event]) -> Operation[None]:
    interested = [
        ledger
        for ledger in (yield from ledgers.all_ledgers())
        if ledger.rule.query.has_queue(queue)
    ]
    is_cheap = not any(_reads_jobs(ledger) for ledger in interested)
    while events and interested:
        batch = events if is_cheap else events[:_AT_ONCE]
        wanted = [
            event
            for event in batch
            if any(_reads_jobs(each) and _concerns(store, each, event) for each in interested)
        ]
        keys = [event.key for event in wanted]
        found = (yield from whole.read_whole(queue, keys, logs=False)) if keys else []
        if len(found) < len(wanted):  # they are large
            batch = batch[: batch.index(wanted[len(found)])]
        jobs = {e.position: _as_it_ended(e, job) for e, job in zip(wanted, found, strict=False)}
        for ledger in interested:
            if its_events := [event for event in batch if _concerns(store, ledger, event)]:
                step = functools.partial(_take, store.settings, its_events, jobs)
                yield from ledgers.change(store, ledger.rule.key, step)
        events = events[len(batch) :]


def document_of(job: JobDetail, settings: Settings) -> dict[str, Any]:
    """For a notice, which does without the bulky parts of a large job."""
    document: dict[str, Any] = msgspec.to_builtins(Documenter(settings.masker).job(job))
    for bulky in ("history", "result", "kwargs", "args"):
        if len(strict_json.encode(document)) <= _LARGEST_JOB:
            break
        document[bulky] = None
    return document


def _reads_jobs(ledger: Ledger) -> bool:
    return isinstance(ledger.rule, Report) or not ledger.rule.window


def _concerns(store: Store, ledger: Ledger, event: Event) -> bool:
    """As far as the event alone tells."""
    record, query = event.record, ledger.rule.query
    if event.name not in query.states or record.changed_at < ledger.since:
        return False
    if isinstance(ledger.rule, Notification) and (
        ledger.paused or record.extra.untold or ledger.is_orphaned(record.changed_at)
    ):
        return False
    return query.matches_record(record, store.settings.masker)


def _as_it_ended(event: Event, found: StoredJob | None) -> JobDetail:
    """It may have been retried since, or purged.

    A purged one keeps no error message: without the arguments, its secrets could not be masked.
    """
    record, extra = event.record, event.record.extra
    job = JobDetail(event.queue, event.key, record, found.raw_payload if found else b"")
    if isinstance(found, JobDetail):
        job.attempt_ends = tuple(end for end in found.attempt_ends if end.number <= record.attempts)
        job.notes = found.notes
        if record.state == "success":
            job.raw_result = found.raw_result
    if record.state == "failure" and job.error is None:
        error = Error(
            extra.error_line.partition(": ")[0], "", extra.kind or None, extra.fingerprint
        )
        times = (record.started_at, record.run_time)
        job.attempt_ends += (
            AttemptEnd(extra.error_attempt, "failure", record.holder, *times, error),
        )
    return job


def _take(
    settings: Settings, events: list[Event], jobs: dict[tuple[int, ...], JobDetail], change: Change
) -> Operation[None]:
    ledger, queue = change.ledger, events[0].queue
    seen = ledger.seen.get(queue, ())
    if not (events := [event for event in events if event.position > seen]):
        return
    ledger.seen[queue] = events[-1].position
    if isinstance(ledger.rule, Report):
        _add_rows(settings, change, ledger.rule, [jobs[event.position] for event in events])
    elif ledger.rule.window or ledger.outbox.is_full:
        yield from _count(settings, change, events)
    else:
        for event in events:
            group = _group_of(settings, event)
            if job := jobs.get(event.position):
                tallies.describe(group, job, settings.masker)
                group.job = document_of(job, settings)
            change.post(Notice(change.new_message_id(), ledger.rule.name, [group]))


def _group_of(settings: Settings, event: Event) -> Group:
    return tallies.group_of(event.queue, event.job_id, event.record, settings.link)


def _count(settings: Settings, change: Change, events: Sequence[Event]) -> Operation[None]:
    by_cause: dict[str, list[Event]] = {}
    for event in events:
        by_cause.setdefault(tallies.cause_of(event.record), []).append(event)
    for cause, like in by_cause.items():
        group = _group_of(settings, like[-1])
        group.count, group.first_at = len(like), to_datetime(like[0].record.changed_at)
        tallies.count(change, cause, group)
    latest = {like[-1].job_id: like[-1] for like in by_cause.values()}
    for group in (tally.group for tally in change.ledger.tallies.values()):
        if group.state == "failure" and (sample := latest.get(group.job_id)):
            found = yield from reading.read_job(sample.queue, sample.key)
            tallies.describe(group, _as_it_ended(sample, found), settings.masker)


def _add_rows(settings: Settings, change: Change, report: Report, jobs: list[JobDetail]) -> None:
    maker = RowMaker(report.columns, report.kind_texts, settings.masker)
    jobs = [job for job in jobs if report.query.matches(job, settings.masker)]
    rows = [(job, maker.row(job, settings.link(f"jobs/{job.id}/"))) for job in jobs]
    runs.gather(change, report, ((job.record.changed_at, row) for job, row in rows))
    if not report.on_rows:
        return
    told = [
        ReportRow(
            job.id, to_datetime(job.record.changed_at), dict(zip(report.columns, row, strict=True))
        )
        for job, row in rows
        if not job.record.extra.untold
    ]
    outbox = change.ledger.outbox_of("rows")
    if told and outbox.is_full:
        outbox.given_up += 1
    elif told:
        change.post(Rows(told), "rows")
