import os
import socket

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from queues.core.limits import MIB
from tests.support.rest import keep_on_loopback

GOOD = {"task": "resize"}
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"task": "nobody"}, "task"),
        ({"task": None}, "task"),
        ({"args": {}}, "args"),
        ({"priority": "5"}, "priority"),
        ({"priority": 101}, "priority"),
        ({"queue": "images"}, "queue"),
        ({"queue_name": "a b"}, "queue_name"),
        ({"queue_name": "a\n"}, "queue_name"),
        ({"run_after": "2027-01-31T14:30:00"}, "run_after"),
        ({"run_after": "9999-01-31T14:30:00Z"}, "run_after"),
        ({"run_after": 1800000000}, "run_after"),
        ({"run_after": "2027-01-31T14:30:00Z", "delay": 1}, "delay"),
        ({"backoff": {"factor": 0}}, "backoff"),
        ({"backoff": {"dealy": 1}}, "backoff.dealy"),
        ({"depends_on": ["x"]}, "depends_on"),
        ({"args": ["x" * (16 * MIB)]}, "args"),
    ],
)
def test_a_wrong_field_is_named_and_nothing_is_stored(api, job, field):
    assert api.ask("POST", "/jobs", GOOD | job, 422)["field"] == field
    batch = {"jobs": [GOOD, GOOD | job]}
    assert api.ask("POST", "/jobs/batch", batch, 422)["field"] == f"jobs[1].{field}"
    assert api.read("/jobs/count")["count"] == 0


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("POST", "/jobs", {}, 422, "task"),
        ("POST", "/jobs", [GOOD], 422, "body"),
        ("POST", "/jobs/batch", {"jobs": [GOOD] * 10_001}, 422, "jobs"),
        ("POST", "/jobs", GOOD | {"depends_on": ["a.0123456789abcd"]}, 422, "depends_on"),
        ("POST", "/actions", {"verb": "purge"}, 422, "q"),
        ("POST", "/actions", {"verb": "purge", "q": ' "" '}, 422, "q"),
        ("POST", "/actions", {"verb": "purge", "ids": []}, 422, "ids"),
        ("POST", "/queues/images/resume", {"when": 1}, 422, "when"),
        ("PUT", "/schedules/x", GOOD | {"cron": "* * *"}, 422, "cron"),
        ("PUT", "/schedules/x", GOOD | {"cron": "@daily", "timezone": "Mars"}, 422, "timezone"),
        ("GET", "/jobs?state=failure", None, 422, "state"),
        ("GET", "/jobs?q=state:nope", None, 422, "q"),
        ("GET", "/jobs?limit=0", None, 422, "limit"),
        ("GET", "/jobs?cursor=zz", None, 422, "cursor"),
        ("GET", "/jobs/x?wait=nan", None, 422, "wait"),
        ("GET", "/failures?q=task:x", None, 422, "q"),
        ("GET", "/jobs/", None, 404, None),
        ("PATCH", "/tasks", None, 405, None),
    ],
)
def test_every_refusal_has_one_shape(api, method, path, body, status, field):
    assert api.ask(method, path, body, status)["field"] == field


def test_a_refusal_says_what_would_be_taken(api):
    rule = {"type": "slack", "on": ["failed"]}
    for method, path, body, status, advice in [
        ("POST", "/jobs/batch", {"jobs": [GOOD | {"queue": "a"}]}, 422, "queue_name, "),
        ("POST", "/jobs", {"a` - at `$.task.b": 1}, 422, "no such field"),
        ("POST", "/jobs", GOOD | {"run_after": "2027-01-31 14:30"}, 422, "T14:30:00Z"),
        ("POST", "/jobs", GOOD | {"run_after": "2027-01-31T14:30:00"}, 422, "T14:30:00Z"),
        ("POST", "/actions", {"verb": "requeue"}, 422, "reschedule, restore, retry"),
        ("PUT", "/notifications/x", rule, 403, "the scope admin"),
    ]:
        assert advice in api.ask(method, path, body, status)["detail"]


@pytest.mark.parametrize(
    "content",
    [
        b'{"task": "resize"',
        b'{"task": "resize", "args": [NaN]}',
        b'{"task": "resize", "args": ["\\ud800"]}',
        b'{"task": "resize", "args": ["\xe9"]}',
        b'{"task": "resize", "args": ' + b"[" * 100_000,
        '{"task": "resize"}'.encode("utf-16"),
    ],
    ids=range(6),
)
def test_what_is_not_json_is_refused(api, content):
    api.ask("POST", "/jobs", expect=400, content=content)


def test_a_body_as_windows_saves_it_is_read(api):
    content = '\ufeff\r\n{\r\n"task": " resize", "args": ["é"]}\r\n'.encode()
    assert api.ask("POST", "/jobs", content=content)["args"] == ["é"]


def test_a_body_past_the_limit_is_refused_before_it_is_sent(api):
    with socket.create_connection((api.base_url.host, api.base_url.port), 10) as connection:
        connection.sendall(
            b"POST /api/v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    api.ask("POST", "/jobs", expect=413, content=(b" " * MIB for _ in range(33)))


def test_a_store_that_is_down_gives_503(start_serve, own_server, connect):
    redis = own_server()
    api = connect(start_serve())
    api.register()
    assert api.get(f"{api.url}/healthz").text == "up\n"
    redis.kill()
    claim = {"worker": "w", "queues": ["images"], "wait": 20}
    for path, body in (("/jobs", GOOD), ("/claims", claim), ("/queues/images/pause", {})):
        reply = api.post(path, json=body)
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "2")
    assert api.get(f"{api.url}/metrics").status_code == 503
    down = api.get(f"{api.url}/healthz")
    assert (down.status_code, down.text) == (503, "down\n")
    redis.start()
    api.register()
    api.enqueue()


def test_generated_requests_meet_no_500_and_only_documented_answers(api, client_with):
    admin = client_with("admin")
    for _ in range(3):
        api.enqueue()
    done, failed, _ = api.claim()
    api.finish(done, result={"a": [1]})
    api.finish(failed, error={"message": "no"}, updates=[{"status": "x"}])
    api.ask("PUT", "/schedules/images", GOOD | {"cron": "@daily"})
    action = api.ask("POST", "/actions", {"verb": "delete", "ids": [done["id"]]})
    # Random names find nothing, so each request is sent with real ones too.
    real = {"job_id": failed["id"], "name": "images", "action_id": action["id"], "task": "resize"}
    judged_by = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]

    def send(case):
        for part in (case.query, case.body):
            if isinstance(part, dict) and type(part.get("wait")) in (int, float, str):
                part["wait"] = 0
        keep_on_loopback(case.body)
        headers = {"Authorization": f"Bearer {admin.token}"}
        case.call_and_validate(base_url=admin.url, headers=headers, checks=judged_by)

    schema = schemathesis.openapi.from_dict(admin.read("/openapi.json"))
    for found in schema.get_all_operations():
        for mode in schemathesis.GenerationMode:
            operation = found.ok()
            if mode.is_negative and not (operation.body or operation.query):
                continue

            @settings(max_examples=EXAMPLES, phases=[Phase.generate])
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                send(case)
                for part in (case.path_parameters, case.body):
                    if isinstance(part, dict):
                        part.update({name: real[name] for name in real.keys() & part.keys()})
                send(case)

            check()
