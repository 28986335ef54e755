"""A job of ours that shows what others have made of an OADA job."""

from datetime import UTC, datetime

import msgspec

from queues.core import strict_json
from queues.core.errors import InvalidArguments
from queues.core.records import Record
from queues.core.services import ELSEWHERE, Filing, task_of
from queues.core.times import DAY, to_instant
from queues.oada import mapping
from queues.oada.bridge.source import Link, Source
from queues.oada.mapping import Body
from queues.store.linked import Linked


def entry_for(source: Source, link: Link, body: Body, record: Record | None) -> Linked:
    """A queued job with the body's type and arguments, or without them if they do not fit."""
    entry = Linked(link.job_key, "queued", source.origin(link), record.changed_at if record else 0)
    job_type = body.get("type")
    entry.task = task_of(source.info.name, job_type if isinstance(job_type, str) else "")
    try:
        entry.set_payload(mapping.payload_of(source.store.settings, body))
    except InvalidArguments:
        entry.set_payload("[[],{}]")
        entry.is_cut = True
    return entry


def mirror(
    source: Source, link: Link, body: Body, record: Record | None, now: int, day: str = ""
) -> Linked:
    """`day` is that of the list in which a job of the past was found."""
    entry = entry_for(source, link, body, record)
    noon = min(_noon(day), now) if day else now
    updates = mapping.updates_of(body, record.enqueued_at if record else noon)
    starts = [each for each in updates if each.status == mapping.STARTED]
    ends = [each for each in updates if each.status in mapping.FINAL]
    entry.log, entry.attempts = mapping.log_of(updates), len(starts)
    filing = None
    if starts:
        entry.holder, entry.started_at = ELSEWHERE, min(starts[-1].instant, now)
    if mapping.is_final(body):
        entry.state, entry.attempts = mapping.state_of(body), max(len(starts), 1)
        ended_at = min(updates[-1].instant, now) if updates else noon
        if day:
            entry.ended_at = ended_at if abs(ended_at - noon) < 2 * DAY else noon
        entry.started_at = entry.started_at or entry.ended_at
        entry.run_time = max(ended_at - starts[-1].instant, 0) if starts else 0
        kind = _take_result(entry, body.get("result"))
        filing = Filing(body["status"], kind, day or mapping.day_of(now))
    elif starts and not (ends and ends[-1].attempt == len(starts)):
        entry.state = "running"
    if record is None and entry.started_at:
        entry.due_at = min(entry.started_at, entry.ended_at or now)
    entry.origin = msgspec.structs.replace(
        entry.origin, watched=True, filing=filing, attempts_told=entry.attempts
    )
    return entry


def _take_result(entry: Linked, result: object) -> str:
    """Returns the failure's kind."""
    if entry.state == "success":
        entry.result = None if result is None else strict_json.encode(result).decode()
        return ""
    error = mapping.error_of(result)
    if entry.state == "failure":
        entry.set_error(error)
    return error.kind or ""


def _noon(day: str) -> int:
    return to_instant(datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC))
