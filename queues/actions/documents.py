"""The JSON form of a job, which REST, `--json` and exports share.

Secrets are masked. An actor who may not view payloads gets null for the arguments, the result
and the traceback, and neither an error's message nor the log.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from queues.actions.actors import Actor
from queues.core.failures import Error
from queues.core.masking import Masker
from queues.core.records import FINISHED, AttemptEnd, JobDetail, Note, State, StoredJob
from queues.core.times import SECOND, to_datetime
from queues.core.updates import Level, Update
from queues.store import get_store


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


Document = TypeVar("Document", bound=JobDocument)


class Presenter:
    """Makes documents for one actor. Only an administrator can have them `unmasked`."""

    def __init__(self, actor: Actor, *, unmasked: bool = False) -> None:
        actor.require("view")
        if unmasked:
            actor.require("view_payloads", "administer")
        self._actor = actor
        self._masker: Masker | None = None if unmasked else get_store().settings.masker
        self.shows_payloads = actor.can("view_payloads")

    def job(self, job: JobDetail) -> JobDocument:
        return self.job_as(JobDocument, job)

    def job_as(self, kind: type[Document], job: JobDetail, **further: Any) -> Document:
        """For a document that has `further` fields."""
        self._actor.require(queue=job.queue_name)
        record = job.record
        args, kwargs = self.arguments(job)
        has_started = bool(record.attempts)
        is_timed = has_started and record.state != "running"
        return kind(
            id=job.id,
            task=record.task,
            queue_name=job.queue_name,
            state=record.state,
            args=args,
            kwargs=kwargs,
            result=self._result(job),
            error=self.error(job.error),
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
            history=[self._attempt(end) for end in job.attempt_ends],
            notes=[_note(note) for note in job.notes],
            **further,
        )

    def arguments(self, job: StoredJob) -> tuple[list[Any] | None, dict[str, Any] | None]:
        """Also None for a payload that is damaged."""
        if not (self.shows_payloads and job.payload):
            return None, None
        payload = self._masker.payload(job.payload) if self._masker else job.payload
        return payload.args, payload.kwargs

    def updates(self, updates: Iterable[Update]) -> list[UpdateDocument]:
        if not self.shows_payloads:
            return []
        return [
            UpdateDocument(
                each.time, each.level, self._text(each.status), self._value(each.data), each.attempt
            )
            for each in updates
        ]

    def error(self, error: Error | None) -> ErrorDocument | None:
        if error is None:
            return None
        # Messages so often quote an argument.
        message = self._text(error.message) if self.shows_payloads else ""
        trace = self._text(error.traceback) if self.shows_payloads else None
        return ErrorDocument(
            error.type, message, error.kind, error.fingerprint, error.location, trace
        )

    def _attempt(self, end: AttemptEnd) -> AttemptDocument:
        started_at, run_time = to_datetime(end.started_at), end.run_time / SECOND
        return AttemptDocument(
            end.number, end.outcome, end.holder, started_at, run_time, self.error(end.error)
        )

    def _result(self, job: JobDetail) -> Any:
        try:
            return self._value(job.result) if self.shows_payloads else None
        except (ValueError, RecursionError):
            return None  # a damaged job must not spoil a list

    def _text(self, text: str) -> str:
        return self._masker.text(text) if self._masker else text

    def _value(self, value: Any) -> Any:
        return self._masker.value(value) if self._masker else value


def _note(note: Note) -> NoteDocument:
    return NoteDocument(to_datetime(note.at), note.verb, note.actor, note.action)
