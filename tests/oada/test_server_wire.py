import asyncio
import json

import pytest

from queues.actions.actors import Actor
from queues.oada.server import sockets
from queues.oada.server.application import OadaApplication
from queues.oada.server.local import LocalServer
from tests.oada.serving import Caller, receive
from tests.support.up import serve
from tests.support.waiting import eventually

PENDING = "/bookmarks/services/mail/jobs/pending"


@pytest.fixture
def worker(start_serve):
    server = start_serve()
    yield Caller(server.url, "work")
    assert "Traceback" not in server.output


def test_json_keeps_its_spelling_and_keys_their_characters(worker):
    text = '{"n":[1.0, 1E2, -0],"big":123456789012345678901234567890,"f":0.10000000000000000001}'
    put = worker.http.put("/resources/r%C3%A9 1/a%2Fb~0", content=f"\ufeff\n{text}\r\n")
    assert (put.status_code, "content-type" in put.headers) == (201, False)
    assert put.headers["content-location"] == "/resources/r%C3%A9%201/a~1b~0"
    assert worker.http.get(put.headers["content-location"]).text == text
    assert "a/b~" in worker.read("/resources/ré 1/")
    for etag, status in ((put.headers["etag"], 201), ("1", 412), ("2", 201), ("*", 201)):
        again = worker.http.put("/resources/ré 1", json={}, headers={"if-match": etag})
        assert again.status_code == status


def test_bad_input_is_refused_with_a_reason(worker):
    path = f"/{worker.create({'list': [1]})}"
    many = json.dumps({str(n): 0 for n in range(100_001)})
    for method, where, body, status, words in [
        ("PUT", path, "", 400, "not JSON"),
        ("PUT", path, '{"a": NaN}', 400, "not JSON"),
        ("PUT", path, '{"a": 1e999}', 400, "not JSON"),
        ("PUT", path, b'{"a": "\xff"}', 400, "not JSON"),
        ("PUT", path, '{"a": "\\ud800 "}', 400, "surrogate"),
        ("PUT", path, "[]", 400, "JSON object"),
        ("PUT", path, '{"_meta": 1}', 400, "JSON object"),
        ("PUT", path, '{"_id": {}}', 422, "_id"),
        ("PUT", f"{path}/a", "[" * 101 + "]" * 101, 400, "100 levels"),
        ("PUT", f"{path}/a", '{"a":' * 100_000 + "1" + "}" * 100_000, 400, "100 levels"),
        ("PUT", path, json.dumps({"k" * 1001: 1}), 413, "1,000 characters"),
        ("PUT", path, many, 413, "100,000 keys"),
        ("PUT", path, " " * (20 * 2**20 + 1), 413, "20 MiB"),
        ("PUT", f"{path}/{'k' * 1001}", "1", 414, "1,000 characters"),
        ("GET", path + "/a" * 101, None, 414, "100 keys"),
        ("GET", f"{path}/%ff", None, 400, "UTF-8"),
        ("GET", f"{path}/list/{'9' * 900}", None, 404, "Nothing"),
        ("GET", f"{path}/list/0/x", None, 404, "Nothing"),
        ("GET", f"{path}/_meta/_changes/x", None, 400, "revision"),
        ("GET", "/resources", None, 405, "POST"),
        ("PATCH", path, "{}", 405, "PUT"),
        ("DELETE", "/bookmarks", None, 403, "cannot be deleted"),
        ("DELETE", f"{path}/_rev", None, 403, "cannot be deleted"),
    ]:
        reply = worker.http.request(method, where, content=body)
        assert (reply.status_code, words in reply.json()["message"]) == (status, True), reply.text
    for kind, status in (("", 400), ("text/html", 415), ("Application/JSON; charset=utf-8", 201)):
        assert worker.http.put(path, json={}, headers={"content-type": kind}).status_code == status
    assert worker.read(f"{path}/_rev") == 2

    with worker.socket() as socket:
        for frame in ("", "[]", b"\xff", '{"requestId":"a","method":"get"}', "[" * 100_000):
            socket.send(frame)
            reply = receive(socket)
            assert (reply["requestId"], reply["status"]) == (["error"], 400)
        socket.send('{"requestId":"mine","data":"\\ud800 ","method":"put","path":"/bookmarks"}')
        assert receive(socket)["requestId"] == ["mine"]
        assert worker.ask(socket, "fetch", path)["status"] == 405
        assert worker.ask(socket, "watch", path, x_oada_rev="soon")["status"] == 400
        assert worker.ask(socket, "watch", f"{path}/absent")["status"] == 404
        assert worker.ask(socket, "put", path, {"a": "x" * 18 * 2**20})["status"] == 201


def test_a_watch_hears_of_writes_to_another_process(worker, start_serve):
    with worker.socket(start_serve().url) as socket:
        watch = worker.ask(socket, "put-watch", PENDING, {})
        assert watch["status"] == 200
        for n in range(20):
            worker.status("PUT", f"{PENDING}/k", n)
        assert [receive(socket)["change"][0]["body"]["k"] for _ in range(20)] == list(range(20))
        unwatch = {"requestId": watch["requestId"], "method": "unwatch", "path": "", "headers": {}}
        socket.send(json.dumps(unwatch))
        assert receive(socket)["status"] == 200
        worker.status("PUT", f"{PENDING}/k", "unheard")
        assert worker.ask(socket, "get", f"{PENDING}/k")["data"] == "unheard"


def test_a_store_that_is_down_or_full_gives_503_and_watches_go_on(
    own_server, run, transactional_db
):
    redis = own_server(appendonly="yes", appendfsync="always")
    worker = Caller(serve(run).url, "work")
    with worker.socket() as socket:
        worker.ask(socket, "put-watch", PENDING, {})
        redis.kill()
        reply = worker.http.put(f"{PENDING}/lost", json=1)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert str(redis.port) not in reply.text
        assert worker.ask(socket, "get", PENDING)["status"] == 503
        redis.start()
        eventually(lambda: worker.status("PUT", f"{PENDING}/later", 1) == 201)
        assert receive(socket)["change"][0]["body"]["later"] == 1
    redis.client.config_set("maxmemory", 1)
    assert worker.status("POST", "/resources", {}) == 503
    assert worker.status("PUT", f"{PENDING}/later", 2) == 201, "a worker can finish its jobs"
    assert worker.status("DELETE", f"{PENDING}/later") == 204


def test_a_socket_is_held_to_its_limits(store, monkeypatch):
    monkeypatch.setattr(sockets, "MOST_WATCHES", 2)
    monkeypatch.setattr(sockets, "LONGEST_STALL", 0.2)

    async def anyone(_):
        return Actor.of_shell()

    async def scenario():
        incoming, outgoing, may_send = asyncio.Queue(), asyncio.Queue(), asyncio.Event()

        async def send(message):
            if message["type"] == "websocket.send":
                await may_send.wait()
            outgoing.put_nowait(message)

        may_send.set()
        incoming.put_nowait({"type": "websocket.connect"})
        for name in "abc":
            frame = {"requestId": name, "method": "watch", "path": "/bookmarks", "headers": {}}
            incoming.put_nowait({"type": "websocket.receive", "text": json.dumps(frame)})
        serving = OadaApplication(anyone)({"type": "websocket"}, incoming.get, send)
        served = asyncio.create_task(serving)
        await outgoing.get()
        replies = [json.loads((await outgoing.get())["text"]) for _ in "abc"]
        statuses = {reply["requestId"]: reply["status"] for reply in replies}
        assert statuses == {"a": 200, "b": 200, "c": 400}
        may_send.clear()
        await LocalServer(store).request("PUT", "/bookmarks/n", 1)
        await served
        assert "has read nothing" in outgoing.get_nowait()["reason"]

    asyncio.run(asyncio.wait_for(scenario(), 10))
