"""The JSON form of a job, which REST, `--json`, exports, notifications and reports share.

Secrets are masked. A reader who may not view payloads gets null for the arguments, the result
and the traceback, and neither an error's message nor the log.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from queues.core.failures import Error
from queues.core.masking import Masker
from queues.core.records import FINISHED, AttemptEnd, JobDetail, Note, State, StoredJob
from queues.core.times import SECOND, to_datetime
from queues.core.updates import Level, Update


class ErrorDocument(msgspec.Struct, gc=False):
    type: str
    message: str
    kind: str | None
    group: str  # for the search `group:`
    location: str
    traceback: str | None


class AttemptDocument(msgspec.Struct, gc=False):
    number: int
    outcome: str
    worker: str
    started_at: datetime
    run_time: float  # seconds
    error: ErrorDocument | None


class NoteDocument(msgspec.Struct, gc=False):
    at: datetime
    verb: str
    actor: str
    action: str


class UpdateDocument(msgspec.Struct, gc=False):
    at: datetime
    level: Level
    status: str
    data: Any
    attempt: int


class JobDocument(msgspec.Struct, gc=False):
    id: str
    task: str
    queue_name: str
    state: State
    args: list[Any] | None
    kwargs: dict[str, Any] | None
    result: Any
    error: ErrorDocument | None  # of the last attempt that failed, until the job succeeds
    priority: int
    attempts: int
    progress: float | None
    enqueued_at: datetime
    run_after: datetime
    changed_at: datetime  # when it entered its state
    started_at: datetime | None  # these three are of the latest attempt
    run_time: float | None  # seconds
    worker: str | None
    finished_at: datetime | None
    history: list[AttemptDocument]  # the latest attempts that have ended, oldest first
    notes: list[NoteDocument]  # what operators did to the job


T = TypeVar("T")
Document = TypeVar("Document", bound=JobDocument)


class NoMasks:
    @staticmethod
    def value(value: T) -> T:
        return value

    text = payload = value


_NO_MASKS = NoMasks()


class Documenter:
    def __init__(self, masker: Masker | None, shows_payloads: bool = True) -> None:
        self._masker, self.shows_payloads = masker, shows_payloads

    def job(self, job: JobDetail) -> JobDocument:
        return self.job_as(JobDocument, job)

    def job_as(self, kind: type[Document], job: JobDetail, **further: Any) -> Document:
        """For a document that has `further` fields."""
        record, masker = job.record, self._masker_for(job)
        # One that is damaged is shown as null too.
        payload = masker.payload(job.payload) if self.shows_payloads and job.payload else None
        has_started = bool(record.attempts)
        is_timed = has_started and record.state != "running"
        return kind(
            id=job.id,
            task=record.task,
            queue_name=job.queue_name,
            state=record.state,
            args=payload.args if payload else None,
            kwargs=payload.kwargs if payload else None,
            result=masker.value(_result(job)) if self.shows_payloads else None,
            error=self._error(job.error, masker),
            priority=record.priority,
            attempts=record.attempts,
            progress=1.0 if record.state == "success" else record.extra.progress,
            enqueued_at=to_datetime(record.enqueued_at),
            run_after=to_datetime(record.due_at),
            changed_at=to_datetime(record.changed_at),
            started_at=to_datetime(record.started_at) if has_started else None,
            run_time=record.run_time / SECOND if is_timed else None,
            worker=record.holder or None,
            finished_at=to_datetime(record.changed_at) if record.state in FINISHED else None,
            history=[self._attempt(end, masker) for end in job.attempt_ends],
            notes=[_note(note) for note in job.notes],
            **further,
        )

    def updates(self, job: StoredJob, updates: Iterable[Update]) -> list[UpdateDocument]:
        if not self.shows_payloads:
            return []
        masker = self._masker_for(job)
        return [
            UpdateDocument(
                each.at,
                each.level,
                masker.text(each.status),
                masker.value(each.data),
                each.attempt,
            )
            for each in updates
        ]

    def _masker_for(self, job: StoredJob) -> Masker | NoMasks:
        return self._masker.knowing(job.payload) if self._masker else _NO_MASKS

    def _error(self, error: Error | None, masker: Masker | NoMasks) -> ErrorDocument | None:
        if error is None:
            return None
        # Messages so often quote an argument.
        message = masker.text(error.message) if self.shows_payloads else ""
        trace = masker.text(error.traceback) if self.shows_payloads else None
        return ErrorDocument(
            error.type, message, error.kind, error.fingerprint, error.location, trace
        )

    def _attempt(self, end: AttemptEnd, masker: Masker | NoMasks) -> AttemptDocument:
        started_at, run_time = to_datetime(end.started_at), end.run_time / SECOND
        error = self._error(end.error, masker)
        return AttemptDocument(end.number, end.outcome, end.holder, started_at, run_time, error)


def _result(job: JobDetail) -> Any:
    try:
        return job.result
    except (ValueError, RecursionError):
        return None  # a damaged job must not spoil a list


def _note(note: Note) -> NoteDocument:
    return NoteDocument(to_datetime(note.at), note.verb, note.actor, note.action)
