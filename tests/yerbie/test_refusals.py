import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from queues import ConfigurationError
from queues.actions import tokens
from queues.actions.actors import Actor
from queues.store import registry
from tests.yerbie.conftest import NOTHING, Client

GOOD = {"jobData": "data", "queue": "mail", "jobToken": "T"}


def test_a_wrong_or_missing_field_is_named_and_nothing_is_stored(port, store):
    wrong = {
        "jobData": [None, 5, {"a": 1}],
        "queue": [None, "", 5, "q" * 1001],
        "jobToken": [None, "", ["T"], "t" * 1001],
        "delaySeconds": ["soon", "nan", "inf", True, [], 10**10, -(10**30), 1e300],
    }
    bodies = [(name, {**GOOD, name: value}) for name, values in wrong.items() for value in values]
    bodies += [(name, {key: GOOD[key] for key in GOOD if key != name}) for name in GOOD]
    for name, body in bodies:
        refusal = port.request("/jobs/schedule", json.dumps(body))
        assert (refusal.status, list(refusal.body)) == (400, ["code", "message"]), body
        assert name in refusal.body["message"]
    broken = [b"", b"{", b"[]", b'{"jobData": "\xff"}', b'{"jobData": "\\ud800"}']
    for body in (*broken, b'{"other": ' + b"[" * 100_000):
        assert port.request("/jobs/schedule", body).status == 400
    assert store.run(registry.queue_names()) == []


def test_input_as_people_type_it_is_taken(port):
    body = json.dumps({**GOOD, "delaySeconds": "0", "other": 1}, indent=1).replace("\n", "\r\n")
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert port.request("/jobs/schedule/", body.encode("utf-8-sig"), form).status == 200
    assert port.request("/jobs/reserve/mail/").body == {**GOOD, "delaySeconds": 0}


@settings(max_examples=80)
@given(
    st.dictionaries(st.sampled_from([*GOOD, "delaySeconds"]), st.floats() | st.text() | st.none())
)
def test_no_body_gets_a_500(port, fields):
    assert port.request("/jobs/schedule", json.dumps({**GOOD, **fields})).status in (200, 400)


def test_wrong_paths_and_methods(port):
    assert port.request("/jobs/other/x").status == port.request("/").status == 404
    assert "queue" in port.request("/jobs/reserve/").body["message"]
    assert "jobToken" in port.request("/jobs/finished/" + "t" * 1001).body["message"]
    refusal = port.request("/jobs/reserve/mail", method="GET")
    assert (refusal.status, refusal.headers["allow"]) == (405, "POST")


def test_data_past_the_limit_is_refused(port, configure):
    configure(max_payload=2048)
    port.schedule("fits", data="x" * 2000)
    unsent = port.request("/jobs/schedule", headers={"Content-Length": str(10**9)})
    chunked = port.request("/jobs/schedule", iter([b" " * 50_000]))
    for refusal in (port.try_schedule("T", data="x" * 2100), unsent, chunked):
        assert refusal.status == 413
        assert "jobData is over the limit of 2 KiB" in refusal.body["message"]


def test_a_store_that_is_down_gives_503_until_it_is_back(own_server, open_port):
    server, port = own_server(), open_port()
    port.schedule("before")
    server.kill()
    paths = ["/jobs/reserve/mail", "/jobs/finished/T", "/jobs/delete/T"]
    health = port.request("/admin/healthcheck", method="GET")
    for refusal in (port.try_schedule("T"), health, *map(port.request, paths)):
        assert (refusal.status, refusal.headers["retry-after"]) == (503, "1")
    server.start()
    port.schedule("T")


def test_a_full_store_takes_no_job_but_lets_clients_work_off_the_rest(own_server, open_port):
    server, port = own_server(), open_port()
    port.schedule("before")
    server.client.config_set("maxmemory", 1)
    assert port.try_schedule("T").status == 503
    assert port.finished(port.reserve()["jobToken"]) == {"jobToken": "before"}


def test_pages_and_proxies_are_refused_on_loopback(port):
    for name, value in {
        "Origin": "null",
        "Host": "localhost.example.com",
        "X-Forwarded-For": "127.0.0.1",
        "Forwarded": "for=127.0.0.1",
        "X-Real-IP": "127.0.0.1",
        "Via": "1.1 proxy",
    }.items():
        assert Client(port.port, {name: value}).try_schedule("T").status == 403, name
    assert Client(port.port, {"Host": "LOCALHOST:1"}).reserve() == NOTHING


def test_elsewhere_a_caller_has_to_be_in_a_trusted_network(store, open_port, configure):
    port = open_port(mounted=True)
    configure(yerbie_trusted_networks="192.0.2.0/24")
    refusal = port.try_schedule("T")
    assert (refusal.status, refusal.headers["www-authenticate"]) == (401, "Bearer")
    configure(yerbie_trusted_networks="192.0.2.0/24, 127.0.0.1/8")
    Client(port.port, {"Host": "yerbie.internal"}).schedule("T")
    assert Client(port.port, {"X-Forwarded-For": "192.0.2.1"}).try_schedule("U").status == 403
    with pytest.raises(ConfigurationError, match=r"YERBIE_TRUSTED_NETWORKS: '10\.0\.0/8'"):
        configure(yerbie_trusted_networks="10.0.0/8")


@pytest.mark.django_db(transaction=True)
def test_a_token_reaches_only_its_scopes_and_queues(store, open_port):
    number = open_port(mounted=True).port

    def bearing(*scopes, queues=()):
        _, token = tokens.create_token(Actor.of_shell(), scopes[0], scopes, queues)
        return Client(number, {"Authorization": f"Bearer {token}", "X-Forwarded-For": "192.0.2.1"})

    producer, consumer = bearing("enqueue"), bearing("work")
    outsider = bearing("read", "enqueue", "work", queues=["yerbie:other"])
    producer.schedule("T")
    producer.schedule("later", delaySeconds=60)
    for client, path in [
        (producer, "/jobs/reserve/mail"),
        (producer, "/jobs/finished/T"),
        (consumer, "/jobs/delete/later"),
        (outsider, "/jobs/reserve/mail"),
    ]:
        assert client.request(path).status == 403
    assert consumer.try_schedule("U").status == outsider.try_schedule("U").status == 403
    assert consumer.reserve()["jobToken"] == "T"
    assert outsider.finished("T") == outsider.delete("later") == {"jobToken": None}
    assert consumer.finished("T") == {"jobToken": "T"}
    assert producer.delete("later") == {"jobToken": "later"}
    tokens.revoke_token(Actor.of_shell(), "enqueue")
    assert producer.try_schedule("U").status == 401
