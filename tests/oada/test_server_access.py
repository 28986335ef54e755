import pytest
from websockets.exceptions import ConnectionClosed

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.core.masking import MASK
from tests.oada.serving import Caller, history, receive

SERVICE = "/bookmarks/services/mail"
PENDING, QUEUES = f"{SERVICE}/jobs/pending", f"{SERVICE}/queues"
ENTRY = {"domain": "remote.example", "token": "hush"}


@pytest.fixture
def caller(start_serve):
    server = start_serve()
    yield lambda *scopes, **options: Caller(server.url, *scopes, **options)
    assert "Traceback" not in server.output


def post(caller, pending, job):
    resource = caller.create(job)
    assert caller.status("PUT", f"{pending}/{resource.split('/')[1]}", {"_id": resource}) == 201
    return resource


def test_scopes_and_secrets(caller):
    reader, producer, worker, operator = map(caller, ("read", "enqueue", "work", "operate"))
    config = {"to": "a", "password": "hush", "link": "https://me:hush@example.org"}
    job, other = post(producer, PENDING, {"config": config}), post(worker, PENDING, {})
    in_list = f"{PENDING}/{job.split('/')[1]}"

    assert worker.read(f"{in_list}/config") == config
    for each in (reader, producer):
        assert each.read(f"/{job}/config/to") == "a"
        assert each.read(f"/{job}/config/password") == each.read(in_list)["config"]["password"]
        assert each.read(f"/{job}/config/password") == MASK
        assert "hush" not in f"{each.read(f'/{job}/_meta/_changes/1')}{history(each, f'/{job}')}"

    assert reader.status("POST", "/resources", {}) == 403
    for each in (reader, producer, operator):
        assert each.status("PUT", f"/{other}", {"status": "success"}) == 403
        assert each.status("PUT", PENDING, {other.split("/")[1]: 0}) == 403
    for each in (producer, operator):
        assert [each.status("GET", path) for path in (f"/{other}", PENDING)] == [403, 403]
        assert each.status("HEAD", PENDING) == 200
    assert producer.status("PUT", f"/{job}/peek", {"_id": other, "_rev": 0}) == 403
    deletes = [each.status("DELETE", in_list) for each in (reader, producer, operator)]
    assert deletes == [403, 403, 204]
    assert worker.status("HEAD", in_list) == 404


def test_a_token_for_one_queue_keeps_to_its_service(caller):
    everyone = caller("work")
    mail = caller("work", "enqueue", queues=["oada:mail", "billing"])
    billing = "/bookmarks/services/billing/jobs/pending"
    ours, theirs = post(everyone, PENDING, {}), post(everyone, billing, {})
    unlinked = everyone.create({})

    assert mail.status("PUT", f"/{ours}", {"status": "success"}) == 201
    assert mail.read(f"/{post(mail, PENDING, {'n': 1})}/n") == 1
    assert mail.status("HEAD", "/bookmarks") == mail.status("HEAD", "/bookmarks/services") == 200
    with mail.socket() as socket:
        for path in (f"/{theirs}", f"/{unlinked}", billing, "/bookmarks", "/bookmarks/services"):
            statuses = [mail.ask(socket, m, path)["status"] for m in ("get", "watch", "delete")]
            assert statuses == [403] * 3, path
            assert mail.status("PUT", path, {"billing": {"n": 1}}) == 403
    assert mail.status("PUT", f"{PENDING}/x", {"_id": theirs, "_rev": 0}) == 403
    assert mail.status("PUT", f"{billing}/x", {"_id": mail.create({})}) == 403

    # As a tree PUT builds it: from the bottom up.
    new = caller("work", queues=["oada:new"])
    job = new.create({})
    jobs = new.create({"pending": {"_id": new.create({"a": {"_id": job}})}})
    link = {"_id": new.create({"jobs": {"_id": jobs}}), "_rev": 0}
    assert new.status("PUT", "/bookmarks/services/new", link) == 201
    assert caller("read", queues=["oada:new"]).status("GET", f"/{job}") == 200
    assert mail.status("GET", f"/{job}") == 403


def test_only_an_admin_has_to_do_with_a_queues_token(caller):
    admin, worker = caller("admin"), caller(*tokens.DEFAULT_SCOPES)
    assert worker.status("PUT", QUEUES, {}) == 201
    queues, linked, filled = worker.read(QUEUES)["_id"], admin.create(ENTRY), admin.create({})
    spy = worker.create({"a": {"_id": queues, "_rev": 0}, "b": {"_id": filled, "_rev": 0}})
    with worker.socket() as socket:
        assert worker.ask(socket, "watch", QUEUES)["status"] == 200
        assert admin.status("PUT", f"{QUEUES}/plain", ENTRY) == 201
        assert receive(socket)["change"][0]["body"]["plain"] == {"domain": "remote.example"}
    admin.status("PUT", QUEUES, {"linked": {"_id": linked}, "filled": {"_id": filled, "_rev": 0}})
    admin.status("PUT", f"{QUEUES}/filled", ENTRY)

    for name in ("plain", "linked", "filled"):
        assert admin.read(f"{QUEUES}/{name}/token") == "hush"
        assert worker.read(f"{QUEUES}/{name}/domain") == "remote.example"
        assert worker.status("GET", f"{QUEUES}/{name}/token") == 403
        assert worker.status("PUT", f"{QUEUES}/{name}/domain", "mine.example") == 403
        assert worker.status("DELETE", f"{QUEUES}/{name}") == 403
    for path in (QUEUES, f"/{queues}", f"/{linked}", f"/{filled}", f"/{spy}", "/bookmarks"):
        assert "hush" not in f"{worker.read(path)}{history(worker, path)}"
        assert "hush" not in worker.http.get(f"{path}/_meta/_changes/1").text
    assert "hush" in history(admin, f"/{spy}")
    assert worker.status("GET", f"/{spy}/a/plain/token") == 403

    other = "/bookmarks/services/other"
    for path, body in [
        (f"{QUEUES}/new", ENTRY),
        (f"/{queues}", {"new": ENTRY}),
        (SERVICE, {"queues": None}),
        (other, {"queues": {"new": ENTRY}}),
        (f"{other}/queues/new", {"_id": worker.create({})}),
        (f"{other}/queues", {"_id": worker.create({"new": ENTRY})}),
        (other, {"_id": worker.create({"queues": {"_id": worker.create({"new": ENTRY})}})}),
    ]:
        assert worker.status("PUT", path, body) == 403, (path, body)
    assert worker.status("PUT", f"{other}/queues", {"_id": queues}) == 422
    for path in (QUEUES, SERVICE, "/bookmarks/services", f"/{queues}", f"/{linked}"):
        assert worker.status("DELETE", path) == 403
    assert admin.status("DELETE", f"/{linked}") == 204
    assert worker.status("PUT", f"/{linked}", ENTRY) == 403


def test_each_frame_is_checked_and_revoking_ends_watches(caller):
    worker = caller("work")
    with worker.socket() as socket:
        assert worker.ask(socket, "watch", "/bookmarks")["status"] == 200
        assert worker.ask(socket, "get", "/bookmarks", authorization="")["status"] == 401
        tokens.revoke_token(Actor.of_shell(), worker.token)
        with pytest.raises(ConnectionClosed, match="revoked"):
            socket.recv(10)
    assert worker.status("GET", "/bookmarks") == 401
