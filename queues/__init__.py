"""Jobsite: a job queue and scheduler on Redis."""

from queues.context import Context
from queues.core.errors import (
    ConfigurationError,
    InvalidArguments,
    InvalidInput,
    JobError,
    JobFailed,
    JobNotFound,
    JobsiteError,
    NotCommitted,
    StoreError,
    StoreFull,
    StoreUnavailable,
)
from queues.core.options import Backoff
from queues.declaring import Task, task
from queues.enqueueing import aenqueue_many, enqueue_many
from queues.jobs import Job, aget_job, get_job

__all__ = [
    "Backoff",
    "ConfigurationError",
    "Context",
    "InvalidArguments",
    "InvalidInput",
    "Job",
    "JobError",
    "JobFailed",
    "JobNotFound",
    "JobsiteError",
    "NotCommitted",
    "StoreError",
    "StoreFull",
    "StoreUnavailable",
    "Task",
    "aenqueue_many",
    "aget_job",
    "enqueue_many",
    "get_job",
    "task",
]
