"""/services/, with real Node programs on the other side."""

import concurrent.futures
import json
import os
import re

import pytest
from django.contrib.auth.models import Permission
from playwright.sync_api import expect

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.core.services import Server
from queues.models import Action
from queues.oada import do_job
from queues.store import services
from tests.oada.trees import Tree, duties
from tests.support.incident import signed_in
from tests.support.install_node import PROGRAMS, node_or_skip
from tests.support.programs import JOBSITE, environment
from tests.support.waiting import eventually, free_port

SECRET = "hush-0123456789"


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
    if page.locator("#dialog").is_visible():
        page.locator("#dialog .danger, #dialog .primary").click()
    producer.expect("rejected The job was cancelled")


def test_only_an_admin_adds_servers_and_no_token_shows(store, operator):
    admin = signed_in("operator", "root")
    admin.user.user_permissions.add(Permission.objects.get(codename="administer"))
    domain = f"http://127.0.0.1:{free_port()}"
    forms = [{"service": name, "domain": domain, "token": SECRET} for name in ("mailer", "")]
    for form in forms:
        assert operator.post("/services/-/add/", form).status_code == 403
        assert admin.post("/services/-/add/", form).status_code == 200
    swapped = admin.post("/services/-/add/", {"domain": f"{SECRET}/x", "token": domain}).text
    assert "An OADA domain is" in swapped

    def shown(path):
        return admin.get(path).text

    with duties():
        for path in ("/services/mailer/", "/services/", "/"):
            eventually(lambda: "Cannot reach" in shown(path))  # noqa: B023
        seen = [shown(path) for path in ("/services/mailer/", "/services/", "/", "/audit/")]
        assert SECRET not in f"{seen} {swapped} {list(Action.objects.values())}"
        assert "Remove" not in operator.get("/services/mailer/").text
        (entry,) = store.run(services.sources())["mailer"]
        (watched,) = store.run(services.watched_servers())
        for form in ({"service": "mailer", "source": entry}, {"source": watched}):
            assert domain in admin.get("/services/-/remove/ask/", form).text
            assert operator.post("/services/-/remove/", form).status_code == 403
            admin.post("/services/-/remove/", form)
        eventually(lambda: domain not in shown("/services/mailer/") + shown("/services/"))
        assert not store.run(services.sources())
    verbs = {"add server", "watch server", "remove server", "unwatch server"}
    assert set(Action.objects.values_list("verb", flat=True)) == verbs


def test_a_service_is_handed_back_and_has_metrics(store, operator, run):
    tree = Tree(Server())
    worker = run(*JOBSITE, "worker", "--import", "tests.oada.handlers", env=os.environ)
    tree.do("double", n=1)
    assert signed_in("viewer").post("/services/mailer/watch/").status_code == 403
    operator.post("/services/mailer/watch/")
    eventually(lambda: tree.connections()["built-in"].info.mode == "watch")
    assert tree.job(tree.post("double", n=2), "queued").record.extra.origin.watched
    _, token = tokens.create_token(Actor.of_shell(), "prometheus")
    text = operator.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
    for state, count in (("queued", 1), ("running", 0), ("success", 1), ("failure", 0)):
        assert f'oada_jobs_total{{service="mailer",state="{state}",type="double"}} {count}' in text
    assert 'job_times_count{service="mailer",type="double"} 1' in text
    assert operator.get("/services/other/").status_code == 404
    assert worker.stop() == 0
