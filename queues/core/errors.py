"""Every exception that Jobsite raises or understands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from queues.core.failures import Error


class JobsiteError(Exception):
    """The base of Jobsite's own errors."""


class ConfigurationError(JobsiteError):
    """A setting, or the store's own configuration, has to be changed."""


class InvalidInput(JobsiteError, ValueError):
    """A name, option or query was refused. Nothing was stored."""


class InvalidArguments(InvalidInput, TypeError):
    """Arguments are not JSON, are too large or do not fit the task."""


class StoreError(JobsiteError):
    """The store refused a call."""

    # After enqueueing: the ids of the jobs that the store did not confirm.
    unconfirmed: Sequence[str] = ()


class StoreUnavailable(StoreError, ConnectionError):
    """The store cannot be reached, or cannot serve right now."""


class StoreFull(StoreUnavailable):
    """The store is at its memory limit."""


class JobNotFound(JobsiteError, LookupError):
    """No job has this id: it never existed, or was deleted or expired."""


class NotCommitted(JobsiteError, RuntimeError):
    """The job is not stored, because its transaction has not committed."""


class JobFailed(JobsiteError):
    """The awaited job ended as a failure or was cancelled."""

    def __init__(self, job_id: str, error: Error) -> None:
        super().__init__(job_id, error)
        self.job_id = job_id
        self.error = error
        self.kind = error.kind

    def __str__(self) -> str:
        return f"Job {self.job_id} did not succeed: {self.error}"


class JobError(Exception):
    """Raise this in a task to fail with a kind, which failures are then filed under.

    With `retry=False` the job fails at once, whatever retries it has left.
    """

    retry = True

    def __init__(self, message: str, kind: str | None = None, *, retry: bool = True) -> None:
        super().__init__(message)
        self.kind, self.retry = kind, retry
