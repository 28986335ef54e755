"""Errors as they are stored, and the fingerprints that group them by cause."""

import hashlib

import msgspec

from queues.core import limits
from queues.core.errors import JobError
from queues.core.strict_json import as_text, storable
from queues.core.traces import trace_of

TIMEOUT = "timeout"
LOST = "lost"
BAD_RESULT = "bad-result"
BAD_PAYLOAD = "bad-payload"
UNKNOWN_TASK = "unknown-task"
CANCELLED = "cancelled"


class Error(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why an attempt failed."""

    type: str
    message: str
    kind: str | None = None
    fingerprint: str = ""
    # The innermost frame of the task's own code, such as `billing.py:41 in charge`.
    location: str = ""
    traceback: str = ""
    class_path: str = ""  # such as `builtins.ValueError`, if an exception was raised

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type

    @property
    def line(self) -> str:
        """One short line for lists."""
        text = " ".join(str(self)[: 4 * limits.ERROR_LINE].split())
        return text if len(text) <= limits.ERROR_LINE else text[: limits.ERROR_LINE - 1] + "…"


def make_error(
    type_name: str,
    message: str,
    kind: object = None,
    *,
    location: str = "",
    cause: str = "",
    trace: str = "",
) -> Error:
    """An error that is safe to store. It is grouped by its kind, else by its type and `cause`."""
    type_name = storable(type_name, limits.KIND)
    kind_name = "" if kind is None else " ".join(as_text(kind).replace("\0", " ").split())
    kind_name = storable(kind_name[: limits.KIND], limits.KIND)
    grouped_by = f"kind {kind_name}" if kind_name else f"type {type_name} {cause}"
    return Error(
        type_name,
        storable(message, limits.ERROR_MESSAGE),
        kind_name or None,
        hashlib.blake2b(grouped_by.encode(errors="replace"), digest_size=6).hexdigest(),
        storable(location, limits.ERROR_LINE),
        storable(trace, limits.TRACEBACK),
    )


def from_exception(exception: BaseException) -> Error:
    """Describe whatever a task raised. This never raises."""
    name, message = type(exception).__name__, as_text(exception)
    kind = getattr(exception, "kind", None) if isinstance(exception, JobError) else None
    try:
        location, cause, trace = trace_of(exception)
        path = storable(
            f"{type(exception).__module__}.{type(exception).__qualname__}", limits.TASK_NAME
        )
    except Exception:
        return make_error(name, message, kind)
    error = make_error(name, message, kind, location=location, cause=cause, trace=trace)
    return msgspec.structs.replace(error, class_path=path)


LOST_ERROR = make_error("WorkerLost", "The worker that held the job died or lost its lease.", LOST)
CANCELLED_ERROR = make_error("Cancelled", "The job was cancelled.", CANCELLED)


def timeout_error(seconds: float, stopped_by: BaseException | None = None) -> Error:
    """`stopped_by` is the exception that ended the work: it shows where the time went."""
    location, _, trace = trace_of(stopped_by) if stopped_by else ("", "", "")
    message = f"The job ran past its timeout of {seconds:g} s."
    return make_error("TimeoutError", message, TIMEOUT, location=location, trace=trace)
