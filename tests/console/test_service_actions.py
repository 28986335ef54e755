"""Adding servers, handing a service back, and the metrics."""

import os

from django.contrib.auth.models import Permission

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.core.services import Server
from queues.models import Action
from queues.store import services
from tests.oada.trees import Tree, duties
from tests.support.incident import signed_in
from tests.support.programs import JOBSITE
from tests.support.waiting import eventually, free_port

SECRET = "hush-0123456789"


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
