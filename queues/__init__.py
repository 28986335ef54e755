"""Jobsite: a job queue and scheduler on Redis."""

from queues.context import BatchJob, Context, Snooze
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
from queues.core.reporting.destinations import Email, Slack, Webhook
from queues.core.reporting.messages import Notice, ReportFile, ReportRow
from queues.declaring import Task, task
from queues.enqueueing import aenqueue_many, enqueue_many
from queues.jobs import Job, aget_job, get_job
from queues.reporting import notify, report
from queues.scheduling import pause_queue, resume_queue, schedule, set_limits, unschedule

__all__ = [
    "Backoff",
    "BatchJob",
    "ConfigurationError",
    "Context",
    "Email",
    "InvalidArguments",
    "InvalidInput",
    "Job",
    "JobError",
    "JobFailed",
    "JobNotFound",
    "JobsiteError",
    "NotCommitted",
    "Notice",
    "ReportFile",
    "ReportRow",
    "Slack",
    "Snooze",
    "StoreError",
    "StoreFull",
    "StoreUnavailable",
    "Task",
    "Webhook",
    "aenqueue_many",
    "aget_job",
    "enqueue_many",
    "get_job",
    "notify",
    "pause_queue",
    "report",
    "resume_queue",
    "schedule",
    "set_limits",
    "task",
    "unschedule",
]
