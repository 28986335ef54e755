"""/services/, with real Node programs on the other side."""

import concurrent.futures
import json
import re

import pytest
from playwright.sync_api import expect

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.core.services import Server
from queues.oada import do_job
from tests.oada.trees import Tree
from tests.support.install_node import PROGRAMS, node_or_skip
from tests.support.programs import JOBSITE, environment
from tests.support.waiting import eventually


@pytest.fixture
def node(server, run):
    program, (_, token) = node_or_skip(), tokens.create_token(Actor.of_shell(), "node")
    env = environment(OADA_URL=server.url, OADA_TOKEN=token)
    return lambda *arguments: run(program, "partner.mjs", *arguments, cwd=PROGRAMS, env=env)


def follow_a_job(page, service, update, gate):
    """From the list of services to a running job's log, and on to its end, without a reload."""
    page.get_by_role("link", name=service, exact=True).click()
    expect(page.locator("#servers")).to_contain_text("connected")
    expect(page.locator("#pending")).to_contain_text("running")
    page.locator("#pending-rows a").click()
    expect(page.locator("#log")).to_contain_text(update)
    expect(page.locator("#oada")).to_contain_text(f"/bookmarks/services/{service}/jobs/pending/")
    loads = len(page.loads)
    gate.touch()
    expect(page.locator("#result pre")).to_contain_text('"n": 42')
    expect(page.locator("#oada")).to_contain_text("/jobs/success/day-index/")
    assert len(page.loads) == loads
    page.locator("#oada").get_by_role("link", name=service).click()
    page.locator("#list-success a").click()
    expect(page.locator("#table tbody tr")).to_have_count(1)


def test_a_node_do_job_is_answered_by_a_python_handler(console, node, run, tmp_path):
    page, gate = console("/services/"), tmp_path / "gate"
    expect(page.locator("main")).to_contain_text("no OADA service yet")
    run(*JOBSITE, "worker", "--import", "tests.oada.handlers").expect("is ready")
    producer = node("do", "mailer", "double", json.dumps({"n": 21, "until": str(gate)}))
    follow_a_job(page, "mailer", "doubling", gate)
    producer.expect(re.escape('resolved {"n":42}'))
    node("do", "mailer", "double", '{"n": -1}').expect("rejected too small")


def test_a_python_do_job_is_answered_by_a_node_worker(console, node, tmp_path):
    page, gate = console("/services/"), tmp_path / "gate"
    node("work", "doubler", gate).expect("working")
    with concurrent.futures.ThreadPoolExecutor() as threads:
        job = {"service": "doubler", "type": "double", "config": {"n": 21}}
        answer = threads.submit(do_job, job, timeout=40)
        follow_a_job(page, "doubler", "doubling in Node", gate)
        assert answer.result()["result"] == {"n": 42}


def test_cancelling_in_bulk_ends_a_waiting_node_do_job(console, node):
    producer = node("do", "idle", "double", "{}")
    eventually(lambda: Tree(Server(), "idle").jobs())
    page = console("/jobs/?q=queue:oada:idle")
    page.locator("#table tbody input[type=checkbox]").check()
    page.locator("#selection").get_by_role("button", name="Cancel").click()
    page.locator("#dialog .danger, #dialog .primary").click()
    producer.expect("rejected The job was cancelled")
