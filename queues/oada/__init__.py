"""OADA job queues: services, and posting jobs to them. docs/oada.md is the manual."""

from queues.core.errors import JobError, JobFailed
from queues.oada.client import Client, connect
from queues.oada.errors import OadaError, OadaUnavailable
from queues.oada.handling import BatchJob, Context, Job
from queues.oada.producing import ado_job, apost_job, do_job, post_job
from queues.oada.reporting import Abalonemail
from queues.oada.service import Service

__all__ = [
    "Abalonemail",
    "BatchJob",
    "Client",
    "Context",
    "Job",
    "JobError",
    "JobFailed",
    "OadaError",
    "OadaUnavailable",
    "Service",
    "ado_job",
    "apost_job",
    "connect",
    "do_job",
    "post_job",
]
