"""Every route, as nobody, as a user and with each scope."""

import re

import pytest
from django.contrib.auth.models import Permission, User

from queues.actions.tokens import SCOPES
from tests.support.rest import keep_on_loopback

R, E, W, OP, A = ({scope} for scope in SCOPES)
SEEING = (R, OP)
# Written out, so that a new route cannot go unjudged: the sets of scopes that each is open to.
OPEN_TO = {
    **dict.fromkeys(("enqueue_job", "enqueue_jobs"), (E,)),
    **dict.fromkeys(("register_tasks", "claim_jobs", "send_heartbeat", "finish_jobs"), (W,)),
    "sign_off": (W,),
    "list_updates": (R,),
    "download_run": (R,),
    **dict.fromkeys(("save_report", "delete_report"), (OP | R,)),
    **dict.fromkeys(("save_notification", "delete_notification"), ()),
    **dict.fromkeys(("list_notifications", "read_notification", "list_reports"), SEEING),
    "read_report": SEEING,
    **dict.fromkeys(("pause_or_resume_notification", "test_notification"), (OP,)),
    **dict.fromkeys(("pause_or_resume_report", "run_report_now"), (OP,)),
    "save_schedule": (OP | E,),
    **dict.fromkeys(("list_services", "list_watched_servers"), SEEING),
    "only_watch_service": (OP,),
    **dict.fromkeys(("add_server", "remove_server"), ()),
    **dict.fromkeys(("list_tokens", "create_token", "revoke_token"), ()),
    **dict.fromkeys(
        """list_jobs count_jobs export_jobs read_job list_dependencies read_action list_audit_trail
        list_queues read_queue read_history read_task_figures list_failure_groups read_store
        list_schedules read_schedule preview_schedule list_workers list_tasks""".split(),  # noqa: SIM905
        SEEING,
    ),
    **dict.fromkeys(
        """retry_job reschedule_job cancel_job delete_job restore_job purge_job begin_action
        stop_action undo_action pause_queue resume_queue set_limits pause_or_resume_schedule
        delete_schedule run_schedule_now remove_queue drain_worker stop_worker""".split(),  # noqa: SIM905
        (OP,),
    ),
}


def operations(client, **values):
    for path, methods in client.read("/openapi.json")["paths"].items():
        path = re.sub(r"{(\w+)}", lambda name: {"number": "1", **values}.get(name[1], "x"), path)
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {})
            body = content.get("application/json", {}).get("example")
            keep_on_loopback(body)
            yield operation["operationId"], method, path.removeprefix("/api/v1"), body


@pytest.mark.parametrize("scopes", [set(), R, E, W, OP, A, OP | E], ids=sorted)
def test_a_route_is_open_to_its_scopes_alone(api, client_with, scopes):
    client = client_with(*scopes)
    action = api.ask("POST", "/actions", {"verb": "delete", "all": True})["id"]
    routes = list(operations(api, action_id=action))
    assert {name for name, *_ in routes} == OPEN_TO.keys()
    for name, method, path, body in routes:
        status = client.request(method, path, json=body).status_code
        if scopes == A or any(needed <= scopes for needed in OPEN_TO[name]):
            assert status < 400 or status in (404, 422), name
        else:
            assert status == (403 if scopes else 401), name
    assert client.get(f"{client.url}/metrics").is_success == bool(scopes & (R | OP | A))
    for path in ("/docs", "/docs/swagger-ui.css", "/openapi.json"):
        assert client.get(path).status_code == (200 if scopes else 401)


def test_a_session_opens_the_documentation_and_nothing_else(api, client_with, client):
    viewer = User.objects.create_user("viewer")
    viewer.user_permissions.set(Permission.objects.filter(codename="view"))
    browser = client_with()
    assert browser.get("/docs", headers={"Accept": "text/html"}).status_code == 302
    client.force_login(viewer)
    browser.cookies.update({name: each.value for name, each in client.cookies.items()})
    for name, method, path, body in operations(browser):
        assert browser.request(method, path, json=body).status_code == 401, name


def test_a_token_for_some_queues_meets_nothing_of_the_others(api, client_with):
    api.register("charge", "payments")
    api.enqueue(task="charge"), api.enqueue(task="charge")
    failed, running = api.claim(worker="cashier", queues=["payments"])
    api.finish(failed, error={"message": "declined"})
    api.ask("PUT", "/schedules/nightly", {"task": "charge", "cron": "@daily"})
    api.ask("PUT", "/queues/payments/limits", {"rate": 5})
    action = api.ask(
        "POST", "/actions", {"verb": "cancel", "q": "queue:payments kind:x state:queued"}
    )
    before = api.read("/jobs")["items"]

    confined = client_with("admin", queues=["images"])
    attempt = {"id": running["id"], "token": running["token"]}
    named = {"job_id": failed["id"], "name": "payments", "worker_id": "cashier"}
    for name, method, path, body in operations(api, **named, action_id=action["id"]):
        path = path.replace("/schedules/payments", "/schedules/nightly")
        body = {**body, "task": "resize"} if name == "save_schedule" else body
        reply = confined.request(method, path, json=body)
        if re.search("payments|cashier|nightly|actions/|tokens", path):
            assert reply.status_code in (403, 404), name
        else:
            assert not re.search("payments|charge|cashier|declined|nightly", reply.text), name
    assert "payments" not in confined.get(f"{api.url}/metrics").text
    for method, path, body in [
        ("POST", "/jobs", {"task": "charge"}),
        ("POST", "/jobs", {"task": "charge", "queue_name": "images"}),
        ("PUT", "/schedules/new", {"task": "charge", "queue_name": "images", "every": 60}),
        ("POST", "/jobs", {"task": "resize", "queue_name": "payments"}),
        ("POST", "/jobs", {"task": "resize", "depends_on": [failed["id"]]}),
        ("POST", "/jobs/batch", {"jobs": [{"task": "resize"}, {"task": "charge"}]}),
        ("POST", "/actions", {"verb": "purge", "ids": [failed["id"]]}),
        ("POST", "/claims", {"worker": "w", "queues": ["images", "payments"]}),
        ("POST", "/claims", {"worker": "cashier", "queues": ["images"]}),
        ("POST", "/heartbeats", {"jobs": [attempt]}),
        ("POST", "/outcomes", {"jobs": [attempt]}),
        ("POST", "/schedule-runs", {"name": "nightly"}),
        ("PUT", "/schedules/new", {"task": "charge", "every": 60}),
        ("PUT", "/tasks", {"tasks": [{"name": "charge", "queue_name": "images"}]}),
    ]:
        confined.ask(method, path, body, 403)
    assert confined.ask("POST", "/actions", {"verb": "purge", "all": True})["total"] == 0
    assert api.read("/jobs")["items"] == before
