"""Claiming, keeping and ending attempts for a remote worker.

Each claim is a holder of its own, `<worker>/<claim>`, and an attempt's token is that holder and
the attempt's start. So any web process can serve any call, and none keeps anything.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from queues.actions.actors import Actor
from queues.api.problems import invalid
from queues.api.remote.messages import AttemptNews, Beat, Claim, ClaimedJob, NewOutcome, Stop
from queues.conf import Settings
from queues.core import failures, limits, names, outcomes
from queues.core.options import NO_POLICY, Policy
from queues.core.outcomes import Outcome, Report
from queues.core.payload import decode_payload
from queues.core.records import Record
from queues.core.times import SECOND
from queues.core.updates import encode_update
from queues.store import reading, registry, working
from queues.store.calls import Operation, together

N = TypeVar("N", bound=AttemptNews)

# Our own workers' holders end in a number, so no token can name one of them.
_TOKEN = re.compile(rf"([\w.:@-]+/r[0-9a-z]{{{names.KEY_LENGTH}}})/([1-9][0-9]{{0,15}})", re.ASCII)


class Holding(NamedTuple):
    queue: str
    holder: str

    @property
    def worker(self) -> str:
        return self.holder.partition("/")[0]


class Taken(NamedTuple):
    jobs: list[ClaimedJob]
    wake_in: float  # seconds until another try may get jobs although nothing was published


# The key and the start of each attempt, with what the worker says of it.
ByHolding = dict[Holding, list[tuple[str, int, N]]]


def by_holding(actor: Actor, jobs: Sequence[N]) -> ByHolding[N]:
    grouped: ByHolding[N] = {}
    for number, job in enumerate(jobs):
        located, token = names.split_id(job.id), _TOKEN.fullmatch(job.token)
        if not (located and token):
            name = "token" if located else "id"
            raise invalid(f"jobs[{number}].{name}", f"It is not the {name} that a claim gave.")
        entry = (located[1], int(token[2]), job)
        grouped.setdefault(Holding(located[0], token[1]), []).append(entry)
    for holding in grouped:
        actor.require(queue=holding.queue)
    return grouped


def claim(settings: Settings, wish: Claim, holder: str) -> Operation[Taken]:
    """From the queues in turn. A holder that has claimed before gets the same jobs again."""
    jobs: list[ClaimedJob] = []
    wake_in = float("inf")
    for queue in wish.queues:
        request = working.new_exchange(settings, queue, holder, settings.lease)
        request.room = request.thread_room = wish.limit - len(jobs)
        request.claims_once = True
        reply = yield from working.exchange(queue, request)
        if reply.keys:
            jobs += yield from _hand_over(settings, Holding(queue, holder), wish, reply)
        if len(jobs) >= wish.limit:
            break
        if reply.more or reply.keys:
            wake_in = 0
        elif reply.wake_in is not None:
            wake_in = min(wake_in, reply.wake_in)
    return Taken(jobs, wake_in)


def _hand_over(
    settings: Settings, holding: Holding, wish: Claim, reply: working.Exchanged
) -> Operation[list[ClaimedJob]]:
    """The jobs that the worker can run. The others are settled as our own workers do."""
    (queue, holder), jobs, settled = holding, [], []
    policies = yield from _policies(reply.records)
    known, prefix = set(wish.tasks or policies), names.id_prefix(queue)
    for key, record, raw in zip(reply.keys, reply.records, reply.payloads, strict=True):
        if record.task not in known:
            settled.append(outcomes.unknown_task(key, record, settings.unknown_task_patience))
            continue
        try:
            payload = decode_payload(raw)
        except (ValueError, RecursionError) as error:
            settled.append(outcomes.bad_payload(key, record.started_at, error))
            continue
        token, timeout = f"{holder}/{record.started_at}", _timeout(record, policies)
        arguments = payload.args, payload.kwargs
        jobs.append(
            ClaimedJob(
                prefix + key, token, record.task, queue, *arguments, record.attempts, timeout
            )
        )
    yield from working.finish(settings, queue, holder, settled)
    return jobs


def renew(settings: Settings, beats: ByHolding[Beat]) -> Operation[list[Stop]]:
    now = yield from registry.now()
    stops = yield from together(_renew(settings, *each, now) for each in beats.items())
    return [stop for of_holding in stops for stop in of_holding]


def _renew(
    settings: Settings, holding: Holding, beats: list[tuple[str, int, Beat]], now: int
) -> Operation[list[Stop]]:
    yield from working.renew(holding.queue, [holding.holder], settings.lease)
    held = yield from working.held(*holding)
    policies = yield from _policies(held.values())
    for key in (yield from _end_unstopped(settings, holding, held, policies, now)):
        del held[key]
    stops, reports = [], []
    for key, token, beat in beats:
        record = held.get(key)
        if record is None or record.started_at != token:
            stops.append(Stop(beat.id, "lost"))
            continue
        if record.extra.cancelling:
            stops.append(Stop(beat.id, "cancelled"))
        elif _is_overdue(record, policies, now):
            stops.append(Stop(beat.id, "timeout"))
        if beat.updates or beat.progress is not None:
            progress = -1 if beat.progress is None else beat.progress
            reports.append(Report(key, token, -1, _log(settings, record, beat), progress))
    yield from _send(settings, holding, reports, [])
    return stops


def _end_unstopped(
    settings: Settings,
    holding: Holding,
    held: dict[str, Record],
    policies: dict[str, Policy],
    now: int,
) -> Operation[list[str]]:
    """A worker has one lease's time to stop a job, or its heartbeats could keep it for ever."""
    deadline, ended = now - round(settings.lease * SECOND), []
    for key, record in held.items():
        run_time = now - record.started_at
        if record.extra.cancelling:
            job = yield from reading.read_job(holding.queue, key, whole=False)
            if job and job.notes and job.notes[-1].at <= deadline:
                ended.append(Outcome(key, record.started_at, "cancelled", run_time))
        elif _is_overdue(record, policies, deadline):
            error = failures.timeout_error(_timeout(record, policies) or 0)
            ended.append(outcomes.raised(key, record, run_time, error, policies[record.task]))
    if ended:
        request = working.new_exchange(settings, *holding, lease=0)
        request.outcomes, request.disowns = ended, True
        yield from working.exchange(holding.queue, request)
    return [each.key for each in ended]


def finish(settings: Settings, ends: ByHolding[NewOutcome]) -> Operation[list[str]]:
    """Returns the ids of the jobs that were refused."""
    now = yield from registry.now()
    refused = yield from together(_finish(settings, *each, now) for each in ends.items())
    return [job_id for of_holding in refused for job_id in of_holding]


def _finish(
    settings: Settings, holding: Holding, ends: list[tuple[str, int, NewOutcome]], now: int
) -> Operation[list[str]]:
    # Plain successes need nothing from the jobs' records.
    needs_records = any(end.error or end.stopped or end.updates for _, _, end in ends)
    held = (yield from working.held(*holding)) if needs_records else {}
    policies = yield from _policies(held.values())
    reports, settled = [], []
    for key, token, end in ends:
        record = held.get(key)
        record = record if record and record.started_at == token else None
        run_time = max(now - token, 0) if end.run_time is None else round(end.run_time * SECOND)
        if record and end.updates:
            reports.append(Report(key, token, -1, _log(settings, record, end)))
        if record and (error := _error(end, record, policies, now)):
            settled.append(
                outcomes.failed(key, token, run_time, error)
                if end.error and not end.error.retry
                else outcomes.raised(key, record, run_time, error, policies[record.task])
            )
        elif end.error or end.stopped:
            # Without a record, the store only tells whether this is late or a replay.
            settled.append(Outcome(key, token, "release", run_time))
        elif end.snooze is not None:
            settled.append(outcomes.snoozed(key, token, run_time, end.snooze))
        else:
            limit = settings.max_result
            settled.append(outcomes.succeeded(key, token, run_time, end.result, limit))
    refused = yield from _send(settings, holding, reports, settled)
    return [names.job_id(holding.queue, key) for key in dict.fromkeys(refused)]


def _send(
    settings: Settings, holding: Holding, reports: list[Report], settled: list[Outcome]
) -> Operation[list[str]]:
    for first in range(0, len(reports), working.BATCH):
        request = working.new_exchange(settings, *holding, lease=0)
        request.reports = reports[first : first + working.BATCH]
        yield from working.exchange(holding.queue, request)
    return (yield from working.finish(settings, *holding, settled))


def _error(
    end: NewOutcome, record: Record, policies: dict[str, Policy], now: int
) -> failures.Error | None:
    if error := end.error:
        return failures.make_error(
            error.type, error.message, error.kind, cause=record.task, trace=error.traceback
        )
    if end.stopped and not record.extra.cancelling and _is_overdue(record, policies, now):
        return failures.timeout_error(_timeout(record, policies) or 0)
    return None


def _log(settings: Settings, record: Record, news: AttemptNews) -> str:
    room = min(limits.ATTEMPT_LOG, limits.JOB_LOG - record.extra.log_size)
    log, kept = bytearray(), settings.kept_levels
    for update in news.updates:
        if update.level in kept:
            line = encode_update(update.level, update.status, update.data, record.attempts)
            if len(log) + len(line) >= room:
                log += encode_update("warning", "[The log is cut here.]", None, record.attempts)
                break
            log += line
    return log.decode()


def _policies(records: Iterable[Record]) -> Operation[dict[str, Policy]]:
    tasks = list({record.task for record in records})
    specs = yield from together(map(registry.task, tasks))
    return {
        task: spec.policy if spec else NO_POLICY for task, spec in zip(tasks, specs, strict=True)
    }


def _timeout(record: Record, policies: dict[str, Policy]) -> float | None:
    return record.extra.policy.timeout or policies[record.task].timeout


def _is_overdue(record: Record, policies: dict[str, Policy], now: int) -> bool:
    timeout = _timeout(record, policies)
    return timeout is not None and now - record.started_at >= timeout * SECOND
