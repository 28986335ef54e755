"""Tasks for real workers to run. Those that take a `folder` talk to the test through it."""

import asyncio
import ctypes
import logging
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from queues import JobError, Snooze, task

logger = logging.getLogger(__name__)


def note(folder, word):
    """Add a line to the ledger, which outlives any process and the store."""
    with open(Path(folder, "ledger"), "a") as ledger:
        ledger.write(f"{word}\n")


def noted(folder):
    path = Path(folder, "ledger")
    return path.read_text().splitlines() if path.exists() else []


def release(folder):
    Path(folder, "released").touch()


def is_released(folder):
    return Path(folder, "released").exists()


@task
def echo(value=None):
    return value


@task
async def aecho(value=None):
    return value


@task
def record(folder, word, seconds=0):
    time.sleep(seconds)
    note(folder, word)


@task
async def arecord(folder, word, seconds=0):
    await asyncio.sleep(seconds)
    note(folder, word)


@task
def hold(folder, word="started"):
    """Runs until it is released, and can be interrupted."""
    note(folder, word)
    while not is_released(folder):
        time.sleep(0.005)
    return os.getpid()


@task
async def ahold(folder, word="started"):
    note(folder, word)
    try:
        while not is_released(folder):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    except asyncio.CancelledError:
        note(folder, "cancelled")
        raise
    return os.getpid()


@task
def block(folder, how):
    """Never ends, and cannot be interrupted."""
    note(folder, os.getpid())
    if how == "sleep":
        time.sleep(600)
    elif how == "socket":
        ours, _theirs = socket.socketpair()
        ours.recv(1)
    elif how == "program":
        program = subprocess.Popen(["sleep", "600"])
        note(folder, program.pid)
        program.wait()
    else:
        re.match(r"(a+)+$", "a" * 64 + "b")


@task
def hog_gil(seconds, folder=None):
    if folder:
        note(folder, "started")
    ctypes.PyDLL(None).sleep(seconds)


@task
async def block_loop(seconds):
    time.sleep(seconds)  # noqa: ASYNC251


@task
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@task(takes_context=True)
def fail(context, times=10**6, kind=None, message="it broke"):
    if context.attempt > times:
        return context.attempt
    raise JobError(message, kind) if kind else ValueError(message)


@task(retries=5, backoff=0)
def give_up():
    raise JobError("no such mailbox", "bad-address", retry=False)


@task
def misbehave(how):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    loop = []
    loop.append(loop)
    results = {"nan": float("nan"), "object": object(), "loop": loop, "huge": "x" * 20_000}
    errors = {
        "exit": SystemExit(3),
        "interrupt": KeyboardInterrupt(),
        "unprintable": Unprintable(),
        "surrogate": ValueError("\ud800\0"),
        "long": ValueError("x" * 5_000_000),
    }
    if how in errors:
        raise errors[how]
    return results[how]


@task(takes_context=True)
def talk(context, folder=None):
    context.log.debug("hidden by default")
    context.log.info("started", {"user": 7})
    logger.warning("from %s", "logging", extra={"order": 3})
    context.progress(0.5)
    if folder:
        hold(folder)


@task(takes_context=True)
async def atalk(context, word):
    for _ in range(3):
        logger.info(word)
        await asyncio.sleep(0.001)


@task(takes_context=True)
async def chatter(context):
    for number in range(3000):
        context.log.info("line", number)
        await asyncio.sleep(0.01)


@task(takes_context=True)
def flood(context, lines):
    for number in range(lines):
        context.log.info("line", {"number": number, "padding": "x" * 100})


@task(isolate=True, takes_context=True)
def isolated(context):
    context.log.info("on my own")
    return os.getpid()


@task
def process_id():
    return os.getpid()


@task(name="renamed", aliases=["old.name"])
def renamed():
    return "found"


@task
def count_users():
    from django.contrib.auth.models import User
    from django.db import connection

    count = User.objects.count()
    # As a server does that ends the session.
    connection.connection.close()
    return count


@task
async def acount_users():
    from asgiref.sync import sync_to_async

    return await sync_to_async(count_users.func)()


@task
def span(folder, seconds):
    note(folder, f"{time.time()} 1")
    time.sleep(seconds)
    note(folder, f"{time.time()} -1")


@task(takes_context=True)
def snooze_until_released(context, folder):
    note(folder, context.attempt)
    if not is_released(folder):
        raise Snooze(0.02)


def _handle_batch(jobs):
    for job in jobs:
        job.log.info("mine", job.args)
        if job.args == ["bad"]:
            job.fail("not this one", "picky")
        elif job.args == ["crash"]:
            crash()
        elif job.args == ["raise"]:
            raise ValueError("all of them")
    logger.info("for all")
    return len(jobs)


@task(batch=50, batch_wait=1.5)
def in_batches(jobs):
    return _handle_batch(jobs)


@task(batch=50, batch_wait=1.5)
async def in_async_batches(jobs):
    return _handle_batch(jobs)


@task(batch=50, batch_wait=1.5, isolate=True)
def in_isolated_batches(jobs):
    return _handle_batch(jobs)


@task(batch=3, batch_wait=600)
def hold_batch(jobs):
    return hold(jobs[0].args[0])


_leaked = []


@task
def leak(megabytes):
    _leaked.append(os.urandom(2**20) * megabytes)
    time.sleep(0.05)
    return os.getpid()


@task
async def block_in_thread(folder, how):
    from asgiref.sync import sync_to_async

    in_thread = asyncio.to_thread if how == "to_thread" else lambda f, *a: sync_to_async(f)(*a)
    await in_thread(block.func, folder, "sleep")


@task
def text_of(length):
    return "x" * length


@task
def fetch(url):
    with urllib.request.urlopen(url) as response:
        return response.status
