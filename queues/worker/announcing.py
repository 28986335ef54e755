"""Telling a project about its attempts: signals, and failures in its log."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import msgspec
from asgiref.sync import sync_to_async
from django.dispatch import Signal

from queues.core.failures import Error
from queues.core.outcomes import Outcome
from queues.core.records import AttemptEnd, JobDetail, State
from queues.core.times import SECOND, describe_duration
from queues.jobs import Job
from queues.signals import job_finished, job_started
from queues.worker.attempts import Attempt, Interrupted, current_attempt

FAILURE_LOG = "queues.jobs"
_failure_log = logging.getLogger(FAILURE_LOG)
_STATE_AFTER: dict[str, State] = {
    "success": "success",
    "failure": "failure",
    "retry": "scheduled",
    "snooze": "scheduled",
    "release": "queued",
}


def announce_start(attempt: Attempt) -> None:
    _send(job_started, attempt, _starts(attempt))


async def aannounce_start(attempt: Attempt) -> None:
    await _asend(job_started, attempt, _starts(attempt))


def has_news(attempt: Attempt, outcomes: list[Outcome]) -> bool:
    """Whether `announce_end` may have anything to do. Most jobs pay for only this."""
    return bool(job_finished.receivers or outcomes[0].summary or attempt.task.batch)


def announce_end(attempt: Attempt, outcomes: list[Outcome]) -> None:
    _send(job_finished, attempt, _ends(attempt, outcomes))


async def aannounce_end(attempt: Attempt, outcomes: list[Outcome]) -> None:
    ends = _ends(attempt, outcomes)
    # A job may have cancelled its own task, and its outcome must still get out.
    with contextlib.suppress(asyncio.CancelledError):
        await _asend(job_finished, attempt, ends)


def _send(signal: Signal, attempt: Attempt, messages: list[dict[str, Any]]) -> None:
    for arguments in messages:
        with _whatever_receivers_do():
            signal.send_robust(attempt.task, **arguments)


async def _asend(signal: Signal, attempt: Attempt, messages: list[dict[str, Any]]) -> None:
    # From a thread, where a receiver may use the database and cannot take the loop down.
    if messages:
        await sync_to_async(_send)(signal, attempt, messages)


def _starts(attempt: Attempt) -> list[dict[str, Any]]:
    if not job_started.has_listeners(attempt.task):
        return []
    return [{"job": member.job} for member in attempt.members]


def _ends(attempt: Attempt, outcomes: list[Outcome]) -> list[dict[str, Any]]:
    # What is logged from here on is no part of the job's own log.
    current_attempt.set(None)
    is_heard = job_finished.has_listeners(attempt.task)
    ends, logged = [], set()
    for member, outcome in zip(attempt.members, outcomes, strict=True):
        # Its traceback refers to the attempt, which must not keep it in turn.
        exception, member.exception = member.exception, None
        # The jobs of a batch often share one exception.
        if outcome.summary and id(exception) not in logged:
            logged.add(id(exception))
            with _whatever_receivers_do():
                _log_failure(member, outcome, exception)
        if is_heard:
            ends.append({"job": _job_after(member, outcome), "exception": exception})
    return ends


def _log_failure(attempt: Attempt, outcome: Outcome, exception: BaseException | None) -> None:
    level, text = logging.ERROR, "Job %s of %s failed: %s"
    if outcome.verdict == "retry":
        level, text = (
            logging.WARNING,
            f"{text} (again in {describe_duration(outcome.delay / SECOND)})",
        )
    elif attempt.task.logs_own_failures:
        return
    job_id, task = attempt.job_id, attempt.task.name
    line = attempt.outbox.settings.masker.text(outcome.summary[0])
    extra = {"job_id": job_id, "task": task, "attempt": attempt.number}
    _failure_log.log(level, text, job_id, task, line, exc_info=exception, extra=extra)


def _job_after(attempt: Attempt, outcome: Outcome) -> Job:
    """The job as the store is about to have it."""
    before, number = attempt.record, attempt.number
    record = msgspec.structs.replace(
        before,
        state="cancelled"
        if outcome.verdict == "release" and attempt.stop_reason == "cancel"
        else _STATE_AFTER[outcome.verdict],
        changed_at=before.started_at + outcome.run_time,
        run_time=outcome.run_time,
        extra=msgspec.structs.replace(before.extra, error_attempt=number if outcome.summary else 0),
    )
    if record.state == "scheduled":
        record.due_at = record.changed_at + outcome.delay
    detail = JobDetail(attempt.queue, attempt.key, record, attempt.payload)
    if outcome.summary:
        error = msgspec.json.decode(outcome.body, type=Error)
        end = AttemptEnd(
            number, "failure", record.holder, record.started_at, record.run_time, error
        )
        detail.attempt_ends = (end,)
    elif outcome.body:
        detail.raw_result = outcome.body.encode()
    return Job(attempt.key, detail)


@contextlib.contextmanager
def _whatever_receivers_do() -> Iterator[None]:
    """Django's robust sending lets through what is not an Exception, such as `sys.exit()`."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Interrupted):
            raise
        with contextlib.suppress(Exception):
            logging.getLogger("queues").exception("A signal's receiver or a log handler failed.")
