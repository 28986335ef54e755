"""Each stated limit, just within and just past it, through each surface that can bring it."""

import json
import os
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection

from queues import InvalidInput, JobFailed, enqueue_many
from queues.actions import tokens
from queues.actions.actors import Actor
from queues.core import limits
from tests.core.test_payload import nested
from tests.support import tasks
from tests.support.holding import find_all
from tests.support.incident import signed_in
from tests.support.programs import JOBSITE, ROOT
from tests.support.rest import Client as RestClient

MEMORY_CAP = 1024 * limits.MIB
SECONDS_CAP = 20
# What the store holds of `echo(text)`, besides the text.
PAYLOAD_ROOM = 16 * limits.MIB - len('[[""],{},["value"]]')


def in_years(years):
    return datetime.now(UTC) + timedelta(days=365.25 * years)


# What makes a job of a given size, the largest size allowed, and a word of the refusal.
LIMITS = {
    "nesting": (lambda n: {"value": nested(n)}, limits.NESTING, "nested"),
    "queue": (lambda n: {"queue_name": "q" * n}, limits.QUEUE_NAME, "queue"),
    "priority": (lambda n: {"priority": n}, limits.PRIORITY, "priority"),
    "delay": (lambda n: {"run_after": in_years(n - 0.01)}, limits.DELAY_YEARS, "100 years"),
    "payload": (lambda n: {"value": "x" * n}, PAYLOAD_ROOM, "16 MiB"),
    "unique": (lambda n: {"unique": "k" * n}, limits.UNIQUE_KEY, "unique"),
}
# A command's argument and a form cannot be that long, and only programs have unique keys.
CANNOT_BRING = {"command": {"payload", "unique"}, "console": {"payload", "unique"}}


def cap_memory(pid):
    if sys.platform == "linux":
        resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


@pytest.fixture
def rest(start_serve, start_worker):
    start_worker("--burst").wait()
    server = start_serve()
    cap_memory(server.pid)
    return RestClient(server.url, tokens.create_token(Actor.of_shell(), "test")[1])


@pytest.fixture
def surfaces(rest):
    """Each enqueues `echo(value)`, and returns the refusal's text if there is one."""

    def python(value=None, **options):
        try:
            tasks.echo.using(**options).enqueue(value)
        except InvalidInput as refusal:
            return str(refusal)
        return None

    def over_rest(value=None, **options):
        body = json.dumps(
            {"task": tasks.echo.name, "args": [value], **options}, default=datetime.isoformat
        )
        reply = rest.post("/jobs", content=body)
        assert reply.status_code < 500
        return reply.text if reply.is_error else None

    def command(value=None, **options):
        flags = [
            f"--{name.removesuffix('_name').replace('_', '-')}={each}"
            for name, each in options.items()
        ]
        arguments = ["jobs", "enqueue", tasks.echo.name, "--args", json.dumps([value]), *flags]
        env = {**os.environ, "TEST_DATABASE": connection.settings_dict["NAME"]}
        done = subprocess.run(
            [*JOBSITE, *arguments], capture_output=True, text=True, env=env, cwd=ROOT
        )
        assert "Traceback" not in done.stderr
        return done.stderr if done.returncode else None

    def console(value=None, queue_name="", priority="", run_after=None):
        form = {
            "task": tasks.echo.name,
            "arguments": json.dumps([value]),
            "queue": queue_name,
            "priority": priority,
        }
        if run_after:
            form |= {"when": "at", "at": run_after.strftime("%Y-%m-%dT%H:%M")}
        reply = rest.post(
            f"{rest.url}/actions/enqueue/", data=form, headers={"X-CSRFToken": "x" * 32}
        )
        assert reply.status_code < 500
        return None if reply.status_code == 204 else reply.text

    rest.cookies.update({name: morsel.value for name, morsel in signed_in().cookies.items()})
    rest.cookies.set("csrftoken", "x" * 32)
    return {"python": python, "rest": over_rest, "command": command, "console": console}


@pytest.mark.parametrize("surface", ["python", "rest", "command", "console"])
def test_a_job_at_each_limit_is_stored_and_one_past_it_is_refused(store, surfaces, surface):
    stored = 0
    for name, (make, most, word) in LIMITS.items():
        if name in CANNOT_BRING.get(surface, ()):
            continue
        started = time.monotonic()
        assert surfaces[surface](**make(most)) is None, name
        assert word in (surfaces[surface](**make(most + 1)) or "it was accepted").lower().replace(
            "mib", "MiB"
        ), name
        assert time.monotonic() - started < SECONDS_CAP
        stored += 1
        assert len(find_all(store)) == stored


def test_the_largest_payload_and_result_go_through_a_capped_worker(store, start_worker):
    worker = start_worker()
    for pid in (worker.pid, *worker.children()):
        cap_memory(pid)
    assert len(tasks.echo.enqueue("x" * PAYLOAD_ROOM).wait(SECONDS_CAP)) == PAYLOAD_ROOM
    most = 16 * limits.MIB - len('""')
    assert len(tasks.text_of.enqueue(most).wait(SECONDS_CAP)) == most
    with pytest.raises(JobFailed, match="over the limit of 16 MiB"):
        tasks.text_of.enqueue(most + 1).wait(SECONDS_CAP)


def test_the_limits_on_how_many_jobs(store, rest):
    needed = enqueue_many([tasks.echo.prepare()] * (limits.DEPENDENCIES + 1))
    ids = [job.id for job in needed]
    assert tasks.echo.using(depends_on=ids[1:]).enqueue().refresh().state == "scheduled"
    with pytest.raises(InvalidInput, match="at most 10,000"):
        tasks.echo.using(depends_on=ids)
    job = {"task": tasks.echo.name}
    rest.ask("POST", "/jobs", {**job, "depends_on": ids[1:]})
    rest.ask("POST", "/jobs", {**job, "depends_on": ids}, expect=422)
    assert len(rest.ask("POST", "/jobs/batch", {"jobs": [job] * 10_000})["items"]) == 10_000
    rest.ask("POST", "/jobs/batch", {"jobs": [job] * 10_001}, expect=422)

    assert len(enqueue_many([tasks.echo.prepare()] * limits.BATCH)) == limits.BATCH
    with pytest.raises(InvalidInput, match="at most 1,000,000"):
        enqueue_many(iter(tasks.echo.prepare, None))


def test_the_longest_search(rest):
    assert rest.read("/jobs", q="x" * limits.QUERY)["items"] == []
    refusal = rest.ask("GET", "/jobs", params={"q": "x" * (limits.QUERY + 1)}, expect=422)
    assert "at most 2000" in refusal["detail"]
