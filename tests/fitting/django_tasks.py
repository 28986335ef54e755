import json
import os
import sys

from django.tasks import task
from django.tasks.signals import task_finished, task_started

from tests.support.tasks import note


@task
def add(a, b=0):
    return a + b


@task(priority=5, queue_name="mail", takes_context=True)
async def describe(context, value):
    result = context.task_result
    return (result.id, result.status, context.attempt, result.args, b"bytes")


@task(takes_context=True)
def divide(context, by):
    return len(context.task_result.errors) / (by + context.attempt - 1)


@task(backend="immediate")
def usually_immediate():
    return os.getpid()


def undeclared():
    return "ran"


def record(signal, sender, task_result, **_):
    if folder := os.environ.get("LEDGER"):
        name = "started" if signal is task_started else "finished"
        words = [task_result.id, name, sender.__name__, task_result.status, repr(sys.exception())]
        note(folder, json.dumps(words))


task_started.connect(record)
task_finished.connect(record)
