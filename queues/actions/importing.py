"""Bringing a backup back."""

import codecs
import itertools
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import IO, NamedTuple

import msgspec

from queues.actions.actors import Actor
from queues.actions.audit import audited
from queues.actions.exporting import Backup, ExportedJob
from queues.actions.job_documents import AttemptDocument, ErrorDocument
from queues.conf import Settings
from queues.core import limits, names, strict_json
from queues.core.errors import InvalidInput
from queues.core.failures import Error, make_error
from queues.core.options import check_priority
from queues.core.records import AttemptEnd, Extra, Note, Record, WholeJob
from queues.core.times import SECOND, check_seconds, to_instant
from queues.store import get_store, layout, whole

_decode = msgspec.json.Decoder(ExportedJob).decode
_UNKNOWN_CAUSE = make_error("Unknown", "").fingerprint
# Beside its payload and result, a line has room for the longest log and every attempt.
_LINE_ALLOWANCE = 8 * limits.JOB_LOG


class Imported(NamedTuple):
    added: int
    skipped: int  # their ids or unique keys were taken


def import_jobs(
    actor: Actor, file: IO[bytes], name: str, on_read: Callable[[int], object] = lambda size: None
) -> Imported:
    """`file` is read twice: nothing is stored unless every line is good.

    `on_read` hears of the bytes read, in both rounds. An import that broke off can be repeated.
    """
    actor.require("enqueue", "administer")
    store = get_store()
    total = 0
    for job in _read(file, store.settings, on_read):
        actor.require(queue=job.queue_name)
        total += 1
    if not total:
        # What an export that failed leaves in a pipe must not pass for a finished move.
        raise InvalidInput("The file has no jobs, so nothing was imported.")
    with audited(actor, "import", name) as entry:
        entry.total = total
        jobs = itertools.islice(_read(file, store.settings, on_read), total)
        entry.changed = store.run(whole.put_whole(jobs))
        entry.skipped = total - entry.changed
    return Imported(entry.changed, entry.skipped)


def _read(
    file: IO[bytes], settings: Settings, on_read: Callable[[int], object]
) -> Iterator[WholeJob]:
    longest = settings.max_payload + settings.max_result + _LINE_ALLOWANCE
    file.seek(0)
    for number, line in enumerate(iter(lambda: file.readline(longest), b""), 1):
        on_read(len(line))
        try:
            if len(line) == longest:
                raise InvalidInput(f"It is over the limit of {limits.describe_size(longest)}.")
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                yield _job(_document(line), settings)
        except InvalidInput as error:
            raise InvalidInput(f"Line {number:,}: {error} Nothing was imported.") from None


def _document(line: bytes) -> ExportedJob:
    try:
        return _decode(line)
    except msgspec.ValidationError as error:
        problem = f"It is not a job as an export writes it: {error!s:.300}."
    except (ValueError, RecursionError) as error:
        if isinstance(error, UnicodeError) or b"\0" in line[:8]:
            problem = "It is not UTF-8. Save the file in that encoding."
        elif line.startswith(b"id,"):
            problem = "This is a CSV export. Only a backup in JSON Lines can be imported."
        else:
            problem = f"It is not one whole job in JSON ({error})."
    raise InvalidInput(problem)


def _job(document: ExportedJob, settings: Settings) -> WholeJob:
    backup = document.backup
    if backup is None:
        raise InvalidInput(
            "This export is masked, so its jobs would run without their secrets. "
            "Import takes a backup, as `jobs export --output FILE` writes it."
        )
    if backup.format > layout.FORMAT:
        raise InvalidInput(f"It is in format {backup.format}, which needs a newer Jobsite.")
    found = names.split_id(document.id)
    if not found or found[0] != document.queue_name:
        raise InvalidInput(
            f"{document.id!r:.130} is not a job id of the queue {document.queue_name!r:.110}."
        )
    record = Record(
        document.state,
        names.check_task_name(document.task),
        check_priority(document.priority),
        _instant("enqueued_at", document.enqueued_at),
        _instant("changed_at", document.changed_at),
        _instant("run_after", document.run_after),
        _count("attempts", document.attempts),
        document.worker or "",
        _instant("started_at", document.started_at) if document.started_at else 0,
        _duration(document.run_time or 0),
        _extra(document, backup.extra),
    )
    job = WholeJob(*found, record, _payload(document, backup, settings.max_payload))
    if document.result is not None:
        job.raw_result = _json("The result", document.result, settings.max_result)
    job.needs = tuple(map(_needed_id, backup.needs))
    job.attempt_ends = tuple(map(_attempt_end, document.history))
    job.notes = tuple(
        Note(_instant("A note's time", note.at), note.verb, note.actor, note.action)
        for note in document.notes
    )
    job.raw_log = b"".join(
        strict_json.encode(
            (
                _instant("An update's time", each.at),
                each.level,
                each.status,
                each.data,
                each.attempt,
            )
        )
        + b"\n"
        for each in document.updates
    )
    return job


def _payload(document: ExportedJob, backup: Backup, limit: int) -> bytes:
    if document.args is None or document.kwargs is None:
        return b""  # it was damaged when it was exported, and it stays so
    try:
        # One level more, for the list or the object that they are in.
        strict_json.check(document.args, depth=-1)
        strict_json.check(document.kwargs, depth=-1)
    except strict_json.NotJSON as refusal:
        raise InvalidInput(refusal.describe("The argument")) from None
    parts = (document.args, document.kwargs, backup.arg_names, backup.former_secrets)
    payload = strict_json.encode(parts if backup.former_secrets else parts[:-1])
    if len(payload) > limit:
        raise InvalidInput(f"The arguments are over the limit of {limits.describe_size(limit)}.")
    return payload


def _extra(document: ExportedJob, extra: Extra) -> Extra:
    """The indexes are built from these fields, so they have to fit the job's state."""
    is_deleted = document.state == "deleted"
    if is_deleted and (not extra.deleted_by or extra.former_state in (None, "running", "deleted")):
        raise InvalidInput("The job is deleted, but its backup does not say what it was before.")
    if "\0" in extra.fingerprint + extra.kind + extra.deleted_by:
        raise InvalidInput("The job's backup has a NUL character in a name.")
    try:
        msgspec.msgpack.encode(extra)
    except OverflowError:
        raise InvalidInput("The job's backup has a number that is too large.") from None
    if "failure" in (document.state, extra.former_state) and not extra.fingerprint:
        return msgspec.structs.replace(extra, fingerprint=_UNKNOWN_CAUSE)
    return extra


def _needed_id(text: str) -> str:
    found = names.split_id(text)
    if not found:
        raise InvalidInput(f"The job depends on {text!r:.130}, which is not a job id.")
    return names.job_id(*found)


def _attempt_end(attempt: AttemptDocument) -> AttemptEnd:
    return AttemptEnd(
        _count("An attempt's number", attempt.number),
        attempt.outcome,
        attempt.worker,
        _instant("An attempt's start", attempt.started_at),
        _duration(attempt.run_time),
        _error(attempt.error) if attempt.error else None,
    )


def _error(error: ErrorDocument) -> Error:
    return Error(
        error.type, error.message, error.kind, error.group, error.location, error.traceback or ""
    )


def _json(subject: str, value: object, limit: int) -> bytes:
    try:
        return strict_json.encode_checked(value, limit)
    except strict_json.NotJSON as refusal:
        raise InvalidInput(refusal.describe(subject)) from None


def _instant(name: str, moment: datetime) -> int:
    if moment.tzinfo is None:
        raise InvalidInput(f"{name} has no time zone: end {moment.isoformat()} with Z for UTC.")
    instant = to_instant(moment)
    if not 0 <= instant < 2**53:
        raise InvalidInput(f"{name} is not between the years 1970 and 2255.")
    return instant


def _duration(seconds: float) -> int:
    return round(check_seconds("run_time", seconds) * SECOND)


def _count(name: str, number: int) -> int:
    if not 0 <= number < 2**31:
        raise InvalidInput(f"{name} must be 0 or more, and below {2**31:,}.")
    return number
