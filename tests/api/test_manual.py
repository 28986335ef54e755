"""The samples of docs/rest.md."""

import json
import shutil
import subprocess

import pytest

from queues import task
from queues.models import ApiToken
from tests.support.holding import Holder
from tests.support.samples import blocks, enqueue_as, pointed_at, shell_environment
from tests.support.waiting import eventually

CALLS, TOKENS = blocks("rest.md", "sh")


@task(name="shop.tasks.send", queue_name="mail")
def send(user_id): ...


def shell(script):
    command = ["bash", "-euc", script]
    return subprocess.check_output(command, env=shell_environment(), text=True, timeout=60)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_first_calls(api, store):
    api.register(send.name, "mail")
    failed = enqueue_as("mail.47hr9gsj7wpmgv", send, 7)
    Holder(store, queue="mail").fail_all()
    output = shell(pointed_at(CALLS, "http://127.0.0.1:8000", api.url))
    # Each answer follows the last without a line break.
    tasks, added, awaited, found, action = json.loads(f"[{output.replace('}{', '},{')}]")
    assert send.name in [each["name"] for each in tasks["items"]]
    assert (added["state"], added["args"]) == ("queued", [42])
    assert (awaited["state"], found["items"], action["total"]) == ("failure", [awaited], 1)
    eventually(lambda: failed.refresh().state == "queued")


def test_the_token_commands(store, transactional_db):
    _, listed, revoked = shell(TOKENS).splitlines()
    (token,) = json.loads(listed)["items"]
    assert (token["scopes"], token["queues"]) == (["read", "enqueue"], ["payments"])
    assert token["expires_at"] > token["created_at"]
    assert revoked == f"Revoked billing ({token['id']})."
    assert not ApiToken.objects.exists()


def test_the_error(api):
    (shown,) = map(json.loads, blocks("rest.md", "json"))
    jobs = [{"task": "resize", "priority": priority} for priority in (0, 0, 0, 101)]
    answer = api.ask("POST", "/jobs/batch", {"jobs": jobs}, 422)
    # Python 3.13 has a newer name for the status.
    assert answer["title"] in (shown["title"], "Unprocessable Content")
    assert answer | {"title": shown["title"]} == shown
