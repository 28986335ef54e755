"""Yerbie's HTTP protocol, as an ASGI application. docs/yerbie.md describes it."""

from queues.core.yerbie import JavaJob, queue_name, read_java_job
from queues.yerbie.application import YerbieApplication

__all__ = ["JavaJob", "YerbieApplication", "queue_name", "read_java_job"]
