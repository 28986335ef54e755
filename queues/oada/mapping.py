"""An OADA job as one of ours, and our updates and outcomes as the protocol has them."""

import hashlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from queues.conf import Settings
from queues.core import failures, ksuid, limits, strict_json
from queues.core.failures import Error
from queues.core.payload import ANY_ARGUMENTS, PayloadEncoder
from queues.core.records import JobDetail, State, WholeJob
from queues.core.services import Filing, Origin, failure_result
from queues.core.times import SECOND, to_datetime, to_instant
from queues.core.updates import LEVELS, Update, decode_updates, encode_update
from queues.oada.tree import RESERVED, entries_of

FINAL = ("success", "failure")
STARTED = "started"
# The status of the update by which a handler asks for a link in a resource's `_meta`.
LINK_IN_META = "to be linked in _meta"
MALFORMED, UNKNOWN_TYPE = "malformed", "unknown-type"

# What is left of a job's resource is its arguments.
_NO_ARGUMENTS = RESERVED | {"service", "type", "status", "result", "updates"}
# Resources of the tree itself. Some of them hold tokens.
_NO_JOB = re.compile(r"application/vnd\.oada\.(bookmarks|services?|service\.queues?)(\.1)?\+json")
_encode_payload = PayloadEncoder("an OADA job", ANY_ARGUMENTS).encode

# What a resource holds, or what is written to one.
Body = dict[str, Any]


def is_final(body: object) -> bool:
    return isinstance(body, dict) and body.get("status") in FINAL


def is_part_of_tree(body: Body) -> bool:
    if isinstance(body.get("type"), str):
        return bool(_NO_JOB.fullmatch(str(body.get("_type")))) and "config" not in body
    return bool(_NO_JOB.fullmatch(str(body.get("_type")))) or "token" in body


def fault_of(body: Body) -> str:
    """Why it is not a job, or nothing if it is one."""
    if not entries_of(body):
        return "The job is empty."
    for name in ("service", "type"):
        if not (isinstance(body.get(name), str) and body[name]):
            return f"The job needs a text as its {name}."
    if not isinstance(body.get("config", {}), dict):
        return "The job's config has to be an object."
    return ""


def payload_of(settings: Settings, body: Body) -> str:
    """Raises InvalidArguments if it is too large. Of what is no job, only a config is kept."""
    left_out = body.keys() - {"config"} if fault_of(body) else _NO_ARGUMENTS
    arguments = {key: value for key, value in body.items() if key not in left_out}
    return _encode_payload((), arguments, settings.max_payload)


def error_of(result: object) -> Error:
    """From the `result` of a failure."""
    fields = result if isinstance(result, dict) else {"message": result}
    name, message, kind, stack = map(fields.get, ("name", "message", "JobError", "stack"))
    message = message if isinstance(message, str) else strict_json.encode(result).decode()
    trace = stack if isinstance(stack, str) else ""
    frame = re.search(r"(?m)^\s+at (.*)", trace[: limits.TRACEBACK])
    return failures.make_error(
        name if isinstance(name, str) and name else "Error",
        message,
        kind if isinstance(kind, str) else None,
        cause=frame[1] if frame else "",
        trace=trace,
    )


def state_of(body: Body) -> State:
    """Of a job whose status is final."""
    if body["status"] == "success":
        return "success"
    return "cancelled" if error_of(body.get("result")).kind == failures.CANCELLED else "failure"


def updates_of(body: Body, default_time: int) -> list[Update]:
    """In order of time, each with the number of the start that it follows."""
    found = []
    for key, update in entries_of(body.get("updates")).items():
        if isinstance(update, dict):
            found.append((_instant(update.get("time")) or default_time, key, update))
    updates, attempt = [], 0
    # Node's times are in milliseconds, so a start and an end may tie with what lies between.
    for at, _, update in sorted(found, key=lambda each: (each[0], _rank(each[2]), each[1])):
        status = strict_json.as_text(update.get("status", ""))
        attempt += status == STARTED
        level: Any = update["level"] if update.get("level") in LEVELS else "info"
        updates.append(Update(at, level, status, update.get("meta"), attempt))
    return updates


def log_of(updates: list[Update]) -> str:
    lines, size = [], 0
    for each in updates:
        lines.append(encode_update(each.level, each.status, each.data, each.attempt, each.instant))
        if (size := size + len(lines[-1])) > limits.ATTEMPT_LOG:
            break
    return b"".join(lines).decode()


def outcome_of(job: JobDetail) -> tuple[Body, Filing]:
    """What to write to the resource of a job that has ended or was deleted."""
    state, ended_at = job.record.extra.former_state or job.record.state, job.record.changed_at
    if state == "success":
        result = {} if job.result is None else {"result": job.result}
        return {**result, "status": "success"}, Filing("success", "", day_of(ended_at))
    error = job.error if state == "failure" else failures.CANCELLED_ERROR
    return failure_of(error or failures.make_error("Error", job.record.extra.error_line), ended_at)


def failure_of(error: Error, at: int) -> tuple[Body, Filing]:
    result = failure_result(error.type, error.message, error.kind, error.traceback)
    return {"result": result, "status": "failure"}, Filing("failure", error.kind or "", day_of(at))


def untold_updates(job: WholeJob, origin: Origin) -> Iterator[tuple[str, Body]]:
    starts = {end.number: end.started_at for end in job.attempt_ends}
    starts[job.record.attempts] = job.record.started_at
    for number, at in starts.items():
        if number > origin.attempts_told:
            yield _entry(job.key, Update(at, "info", STARTED, "Runner started"))
    for update in decode_updates(job.raw_log[origin.log_told :]):
        if update.status != LINK_IN_META:
            yield _entry(job.key, update)


def last_update(job: JobDetail, status: str) -> Body:
    return dict([_entry(job.key, Update(job.record.changed_at, "info", status, "Runner finished"))])


def meta_targets(job: WholeJob) -> list[str]:
    if LINK_IN_META.encode() not in job.raw_log:
        return []
    asked = (each.data for each in decode_updates(job.raw_log) if each.status == LINK_IN_META)
    return list(dict.fromkeys(path for path in asked if isinstance(path, str)))


def day_of(instant: int) -> str:
    """In this machine's time zone, as a Node worker has it."""
    return to_datetime(instant).astimezone().date().isoformat()


def _entry(job_key: str, update: Update) -> tuple[str, Body]:
    """Its key is the same each time, so that writing it again adds nothing."""
    seconds, microseconds = divmod(update.instant, SECOND)
    digest = hashlib.blake2b(f"{job_key} {update.status}".encode(), digest_size=13).digest()
    time = update.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    entry: Body = {"status": update.status, "time": time}
    if update.data is not None:
        entry["meta"] = update.data
    if update.level != "info":
        entry["level"] = update.level
    return ksuid.of(seconds, microseconds.to_bytes(3) + digest), entry


def _rank(update: Body) -> int:
    return -1 if update.get("status") == STARTED else int(update.get("status") in FINAL)


def _instant(time: object) -> int:
    try:
        moment = datetime.fromisoformat(time)  # type: ignore[arg-type]
        instant = to_instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (TypeError, ValueError, OverflowError):
        return 0
    return instant if 0 < instant < 2**53 else 0
