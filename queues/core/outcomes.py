"""How an attempt ends, and the rules that decide what becomes of its job."""

from typing import Literal

import msgspec

from queues.core import failures, strict_json
from queues.core.failures import Error
from queues.core.options import Backoff, Policy
from queues.core.records import Record
from queues.core.times import SECOND

Verdict = Literal[
    "success",
    "failure",  # for good
    "retry",  # a failure, to be tried again after `delay`
    "lost",  # the process died
    "cancelled",
    "release",  # put back in its old place, at no cost
    "defer",  # put back for `delay`, at no cost, because the task is unknown here
    "snooze",  # likewise, because the task asked for it
]

_DEFAULT_BACKOFF = Backoff()
_LONGEST_DEFERRAL = 30


class Outcome(msgspec.Struct, array_like=True, gc=False, omit_defaults=True):
    key: str
    token: int
    verdict: Verdict
    run_time: int = 0
    body: str = ""  # JSON: the result, unless it is null, or the error
    delay: int = 0
    summary: tuple[str, ...] = ()  # the error's line, kind and fingerprint


class Report(msgspec.Struct, array_like=True, gc=False):
    """News from an attempt that may still be running."""

    key: str
    token: int
    # Where `updates` belong in the log, so that a replay adds nothing. -1 means at its end.
    offset: int
    updates: str
    progress: float = -1


def succeeded(key: str, token: int, run_time: int, result: object, limit: int) -> Outcome:
    """A success, unless the result cannot be stored whole."""
    if result is None:
        return Outcome(key, token, "success", run_time)
    try:
        body = strict_json.encode_checked(result, limit).decode()
    except strict_json.NotJSON as refusal:
        problem = refusal.describe("The result")
    except Exception as error:
        problem = f"The result cannot be read: {strict_json.as_text(error)}"
    else:
        return Outcome(key, token, "success", run_time, body)
    return failed(
        key, token, run_time, failures.make_error("BadResult", problem, failures.BAD_RESULT)
    )


def failed(key: str, token: int, run_time: int, error: Error) -> Outcome:
    """A failure that no retry would mend."""
    summary = (error.line, error.kind or "", error.fingerprint)
    return Outcome(key, token, "failure", run_time, strict_json.encode(error).decode(), 0, summary)


def raised(key: str, record: Record, run_time: int, error: Error, task_policy: Policy) -> Outcome:
    """A failure that is retried while the job has retries left."""
    outcome = failed(key, record.started_at, run_time, error)
    policy = record.extra.policy.over(task_policy)
    retry = record.extra.failures + 1
    if retry <= (policy.retries or 0):
        outcome.verdict = "retry"
        outcome.delay = round((policy.backoff or _DEFAULT_BACKOFF).before_retry(retry) * SECOND)
    return outcome


def snoozed(key: str, token: int, run_time: int, seconds: float) -> Outcome:
    return Outcome(key, token, "snooze", run_time, delay=round(seconds * SECOND))


def bad_payload(key: str, token: int, problem: object) -> Outcome:
    message = f"The stored arguments cannot be read: {problem}"
    return failed(key, token, 0, failures.make_error("BadPayload", message, failures.BAD_PAYLOAD))


def unknown_task(key: str, record: Record, patience: float) -> Outcome:
    """During a rolling deploy another worker may know the task, so wait before failing."""
    waits = [min(2**turn, _LONGEST_DEFERRAL) for turn in range(record.extra.deferrals + 1)]
    if sum(waits[:-1]) < patience:
        return Outcome(key, record.started_at, "defer", delay=waits[-1] * SECOND)
    message = (
        f"No worker of this queue knows the task {record.task}. "
        "Start the worker with --import and the task's module, then retry the job."
    )
    error = failures.make_error("UnknownTask", message, failures.UNKNOWN_TASK)
    return failed(key, record.started_at, 0, error)
