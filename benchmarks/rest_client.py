"""A `serve` process, and a client of its REST API that keeps one connection."""

import contextlib
import http.client
import sys
from collections.abc import Iterator
from typing import Any

from benchmarks.drivers.common import NOOP, noop
from benchmarks.harness import Harness, Trial
from benchmarks.processes import BenchmarkError, Driver, Process, accepts, free_port
from benchmarks.systems import JOBSITE
from queues.core import strict_json

_COMMAND = (sys.executable, "-m", "jobsite")


class Client:
    def __init__(self, port: int, token: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def ask(self, method: str, path: str, body: object = None) -> Any:
        encoded = None if body is None else strict_json.encode(body)
        self.connection.request(method, f"/api/v1{path}", encoded, self._headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise BenchmarkError(f"{path} answered {content!r}")
        return content and strict_json.decode(content)

    def work(self, limit: int) -> None:
        claim = {"worker": "benchmark", "queues": ["default"], "limit": limit}
        jobs = [
            {"id": job["id"], "token": job["token"], "result": noop(*job["args"])}
            for job in self.ask("POST", "/claims", claim)["items"]
        ]
        self.ask("POST", "/outcomes", {"jobs": jobs})


@contextlib.contextmanager
def serving(harness: Harness) -> Iterator[tuple[Trial, Client]]:
    with harness.trial(JOBSITE) as trial:
        variables, port = {**trial.variables, "JOBSITE_SECRET_KEY": "benchmark"}, free_port()
        Driver([*_COMMAND, "migrate"], variables).output()
        token = Driver([*_COMMAND, "apitoken", "create", "benchmark"], variables).output().strip()
        with Process([*_COMMAND, "serve", "--port", str(port)], variables) as server:
            server.wait_until(lambda: accepts(port), "listen")
            client = Client(port, token)
            with contextlib.closing(client.connection):
                client.ask("PUT", "/tasks", {"tasks": [{"name": NOOP}]})
                yield trial, client
