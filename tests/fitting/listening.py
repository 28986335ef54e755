"""For a worker: receivers and an error tracker, which write to the ledger in $LEDGER."""

import json
import logging
import os
import sys
import time

from queues import task
from queues.signals import job_finished, job_started
from tests.support.tasks import note


def record(*words):
    note(os.environ["LEDGER"], json.dumps(words))


def work(value):
    logging.getLogger(__name__).warning("working")
    if value == "raise":
        raise ValueError("it broke")
    return value


@task
def plain(value):
    return work(value)


@task
async def coroutine(value):
    return work(value)


@task(isolate=True)
def isolated(value):
    return work(value)


@task(batch=2)
def batch(jobs):
    return work(jobs[0].args[0])


@task(timeout=0.05)
def slow_to_announce():
    return "in time"


def started(sender, job, **_):
    record("started", job.id, sender.name, job.state, job.args)


def finished(job, exception, **_):
    record("finished", job.id, job.state, job.result, job.error and job.error.type, repr(exception))


def raising(**_):
    raise RuntimeError("a broken receiver")


def exiting(**_):
    sys.exit(3)


def dawdling(**_):
    time.sleep(1.5)


job_finished.connect(dawdling, sender=slow_to_announce)
for signal, receiver in ((job_started, started), (job_finished, finished)):
    for each in (raising, receiver, exiting):
        signal.connect(each)


class Tracker(logging.Handler):
    def emit(self, entry):
        record("logged", entry.job_id, entry.levelname, repr(entry.exc_info[1]))


logging.getLogger("queues.jobs").addHandler(Tracker())
