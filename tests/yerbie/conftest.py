import contextlib
import http.client
import json
import threading
from urllib.parse import quote

import pytest
import uvloop

from jobsite import yerbie
from jobsite.web import WebServer, listen
from queues.yerbie import YerbieApplication
from tests.support.waiting import eventually

NOTHING = {"delaySeconds": 0, "jobData": None, "queue": None, "jobToken": None}


class Client:
    """Calls as Yerbie's does: only `schedule` has a body and a content type."""

    def __init__(self, port, headers=()):
        self.port, self.headers = port, dict(headers)

    def request(self, path, body=None, headers=(), method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        with contextlib.closing(connection):
            connection.request(method, path, body, {**self.headers, **dict(headers)})
            response = connection.getresponse()
            text = response.read()
        is_json = response.headers["content-type"] == "application/json"
        response.body = json.loads(text) if is_json else text
        return response

    def try_schedule(self, token, queue="mail", data="data", **fields):
        body = json.dumps({"jobData": data, "queue": queue, "jobToken": token, **fields})
        return self.request("/jobs/schedule", body, {"Content-Type": "application/json"})

    def schedule(self, *arguments, **fields):
        return self._body(self.try_schedule(*arguments, **fields))

    def reserve(self, queue="mail"):
        return self._call("reserve", queue)

    def reserve_when_due(self, queue="mail"):
        return eventually(lambda: (job := self.reserve(queue)) != NOTHING and job)

    def finished(self, token):
        return self._call("finished", token)

    def delete(self, token):
        return self._call("delete", token)

    def _call(self, verb, name):
        return self._body(self.request(f"/jobs/{verb}/{quote(name, safe='')}"))

    def _body(self, response):
        assert response.status == 200, response.body
        return response.body


@pytest.fixture
def open_port():
    """Serves the port from a thread: as `up` does, or as another project would mount it."""
    with contextlib.ExitStack() as started:

        def start(mounted=False):
            listener = started.enter_context(listen("127.0.0.1", 0, ""))
            server = WebServer(YerbieApplication()) if mounted else yerbie.server_for(listener)
            thread = threading.Thread(target=lambda: uvloop.run(server.serve([listener])))
            client = Client(listener.getsockname()[1])
            thread.start()
            started.callback(thread.join)
            started.callback(setattr, server, "should_exit", True)
            eventually(lambda: server.started)
            return client

        yield start


@pytest.fixture
def port(store, open_port):
    return open_port()
