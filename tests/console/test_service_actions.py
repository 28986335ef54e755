"""Adding servers, handing a service back, and the metrics."""

import contextlib
import os

from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.views.debug import ExceptionReporter

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.core.services import Server
from queues.models import Action
from queues.oada import post_job
from queues.store import services
from tests.oada.remote import RemoteJobsite
from tests.oada.trees import Tree, duties
from tests.support.incident import signed_in
from tests.support.programs import JOBSITE
from tests.support.waiting import eventually, free_port

SECRET = "hush-0123456789"


def admin_client():
    admin = signed_in("operator", "root")
    admin.user.user_permissions.add(Permission.objects.get(codename="administer"))
    return admin


def test_only_an_admin_adds_servers_and_no_token_shows(store, operator):
    admin = admin_client()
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


def test_a_token_is_only_where_the_docs_say(store, redis_server, operator, run, tmp_path):
    with contextlib.closing(RemoteJobsite(tmp_path)) as remote:
        tree, token = Tree(remote.server), remote.server.token
        env = {**os.environ, "OADA_URL": remote.url, "OADA_TOKEN": token}
        worker = run(*JOBSITE, "worker", "--import", "tests.oada.handlers", env=env)
        tree.filed(key := tree.post("double", n=-1), "failure")
        job = tree.job(key, "failure")
        paths = ("/", "/workers/", "/services/", "/services/mailer/", f"/jobs/{job.id}/")
        shown = [operator.get(path).text for path in paths]
        call_command("jobs", "export", "state:failure", "-o", tmp_path / "backup.jsonl")
        backup = (tmp_path / "backup.jsonl").read_text()
        assert job.id in backup
        assert token not in f"{shown} {backup} {worker.output}"

        def keys_with_token():
            client, prefix = redis_server.client, store.settings.prefix
            readers = {b"hash": client.hgetall, b"stream": client.xrange, b"set": client.smembers}
            readers[b"zset"] = lambda key: client.zrange(key, 0, -1)
            return [
                key.decode().removeprefix(prefix)
                for key in client.keys(f"{prefix}:*")
                if token in str(readers.get(client.type(key), client.dump)(key))
            ]

        assert keys_with_token() == [":{.}:oada-sources"]
        admin, form = admin_client(), {"service": "mailer", "source": "home"}
        assert "not an entry" in admin.post("/services/-/remove/", form).text
        operator.post("/services/mailer/watch/")
        eventually(lambda: "Remove" in admin.get("/services/mailer/").text)
        admin.post("/services/-/remove/", form)
        assert not keys_with_token()
        assert worker.stop() == 0


def test_an_error_report_does_not_quote_a_token(store, db, monkeypatch):
    admin, form = admin_client(), {"domain": "127.0.0.1", "token": SECRET}
    admin.raise_request_exception = False
    monkeypatch.setattr(services, "watch_server", None)
    reply = admin.post("/services/-/add/", form)
    report = ExceptionReporter(reply.wsgi_request, *reply.exc_info).get_traceback_text()
    assert "domain = '127.0.0.1'" in report
    assert SECRET not in report


def test_a_service_whose_name_cannot_be_a_queues_is_named(store, operator, caplog):
    oada, path = Tree(Server()).oada, "/bookmarks/services/%3Cb%3Emy mailer"
    oada.put(f"{path}/jobs/pending", {})
    post_job({"service": "<b>my mailer", "type": "email"})  # its own worker has made the tree

    def pages_that_name_it():
        texts = (operator.get(page).text for page in ("/", "/services/"))
        return sum("jobs of &#x27;&lt;b&gt;my mailer&#x27; on the built-in" in t for t in texts)

    with duties():
        eventually(lambda: pages_that_name_it() == 2)
        oada.delete(path)
        eventually(lambda: pages_that_name_it() == 0)
    assert caplog.text.count("neither shows nor runs") == 1


def test_a_jobs_page_says_who_unlinked_it(store, operator):
    tree = Tree(Server())
    key = tree.post()
    with duties():
        tree.job(key, "queued")
        tree.oada.delete(f"{tree.layout.pending}/{key}")
        job = tree.job(key, "cancelled")
    assert "Cancelled by jobsite through OADA</span>" in operator.get(f"/jobs/{job.id}/").text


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
