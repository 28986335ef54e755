"""A job as the store keeps it. Times are microseconds of the store's clock."""

from functools import cached_property
from typing import Any, Literal

import msgspec

from queues.core import names, strict_json
from queues.core.failures import Error
from queues.core.options import NO_POLICY, Policy
from queues.core.payload import PREVIEW_MARK, Payload, decode_payload
from queues.core.services import Origin

# `deleted` is not a job's state to its owner: only operators see it, to restore the job.
State = Literal["scheduled", "queued", "running", "success", "failure", "cancelled", "deleted"]
STATES: tuple[State, ...] = ("scheduled", "queued", "running", "success", "failure", "cancelled")
FINISHED: tuple[State, ...] = ("success", "failure", "cancelled")

UNREADABLE = "(unreadable)"


class Extra(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """The part of a record that most jobs never need."""

    policy: Policy = NO_POLICY  # what this job overrides of its task's policy
    failures: int = 0  # attempts that raised, since the last retry by an operator
    losses: int = 0  # attempts whose worker vanished, likewise
    large: int = 0  # the size of a payload that is stored apart
    deferrals: int = 0  # times that a worker did not know the task
    alone: bool = False  # it was in a process that crashed, so it now gets its own
    awaited: bool = False
    cancelling: bool = False
    unique: str = ""  # no other unfinished job of the queue has this key
    waits: bool = False  # it is scheduled until its dependencies have succeeded
    blocked_by: str = ""  # the id of a dependency that failed, was cancelled or is gone
    followed: bool = False  # other jobs depend on it
    schedule: str = ""  # the recurring schedule that made it
    sent_delay: int | float = 0  # the delaySeconds of a Yerbie client, which gets it back
    origin: Origin | None = None  # the link in an OADA tree that it was made of
    untold: bool = False  # a notification or a report enqueued it, so none tells of it
    progress: float | None = None
    log_size: int = 0
    ended: int = 0  # the last attempt that has an `AttemptEnd`
    error_attempt: int = 0  # the attempt that the next three fields describe
    error_line: str = ""
    kind: str = ""
    fingerprint: str = ""
    former_state: State | None = None  # these three are set while the job is deleted
    former_changed_at: int = 0
    deleted_by: str = ""  # the id of the action


NO_EXTRA = Extra()


class Record(msgspec.Struct, array_like=True, gc=False, omit_defaults=True):
    """The changing part of a job. The scripts get their field numbers from this class."""

    state: State
    task: str
    priority: int
    enqueued_at: int  # stored as 0 while it equals `due_at`, which saves 16 bytes a job
    changed_at: int  # when it entered its state
    due_at: int  # when it became, or becomes, free to run
    attempts: int = 0
    holder: str = ""  # the process that runs it, or ran it last
    started_at: int = 0  # with `holder`, the token of the attempt
    run_time: int = 0
    extra: Extra = NO_EXTRA

    def __post_init__(self) -> None:
        self.enqueued_at = self.enqueued_at or self.due_at


_decode_record = msgspec.msgpack.Decoder(Record).decode


def decode_record(raw: bytes, state: State = "failure") -> Record:
    """A record that cannot be read becomes a placeholder, so that it spoils only itself."""
    try:
        return _decode_record(raw)
    except ValueError:
        return Record(state, UNREADABLE, 0, 0, 0, 0)


class AttemptEnd(msgspec.Struct, frozen=True):
    number: int
    outcome: str  # success, failure, lost or cancelled
    holder: str
    started_at: int
    run_time: int
    error: Error | None = None


class Note(msgspec.Struct, array_like=True, frozen=True):
    """Something that an operator did to the job."""

    at: int
    verb: str
    actor: str
    action: str  # its entry in the audit trail, if it has one


class StoredJob:
    """One row of a list: the record, and the arguments or their preview."""

    def __init__(self, queue_name: str, key: str, record: Record, raw_payload: bytes) -> None:
        self.queue_name = queue_name
        self.key = key
        self.record = record
        self.raw_payload = raw_payload

    @property
    def id(self) -> str:
        return names.job_id(self.queue_name, self.key)

    @property
    def is_preview(self) -> bool:
        return self.raw_payload.startswith(PREVIEW_MARK.encode())

    @cached_property
    def payload(self) -> Payload | None:
        """None if what is stored is not a payload."""
        try:
            return decode_payload(self.raw_payload.removeprefix(PREVIEW_MARK.encode()))
        except (ValueError, RecursionError):
            return None


class JobDetail(StoredJob):
    """A whole job, but for its log."""

    raw_result: bytes = b"null"
    attempt_ends: tuple[AttemptEnd, ...] = ()  # the latest attempts, oldest first
    notes: tuple[Note, ...] = ()
    read_at: int = 0

    @cached_property
    def result(self) -> Any:
        return strict_json.decode(self.raw_result)

    @property
    def error(self) -> Error | None:
        """Why the last attempt that failed did so; None once the job has succeeded."""
        number = self.record.extra.error_attempt
        return next((end.error for end in self.attempt_ends if end.number == number), None)


class WholeJob(JobDetail):
    """All that the store keeps of a job."""

    raw_log: bytes = b""
    needs: tuple[str, ...] = ()  # the ids of the jobs that it still waits for
