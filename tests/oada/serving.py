"""Talking to `jobsite serve` as an OADA client does."""

import json
import secrets

import httpx
from websockets.sync.client import connect

from queues.actions import tokens
from queues.actions.actors import Actor


class Caller:
    def __init__(self, url, *scopes, queues=()):
        self.url = url
        _, self.token = tokens.create_token(Actor.of_shell(), "test", scopes, queues)
        self.headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        self.http = httpx.Client(base_url=url, headers=self.headers, trust_env=False, verify=False)

    def status(self, method, path, data=None):
        return self.http.request(method, path, json=data).status_code

    def read(self, path):
        return self.http.get(path).raise_for_status().json()

    def create(self, data):
        reply = self.http.post("/resources", json=data).raise_for_status()
        return reply.headers["content-location"][1:]

    def socket(self, url=None):
        address = (url or self.url).replace("http", "ws", 1)
        return connect(address, proxy=None, max_size=None, compression=None)

    def ask(self, socket, method, path, data=None, **headers):
        name = secrets.token_hex(4)
        headers = self.headers | {key.replace("_", "-"): str(each) for key, each in headers.items()}
        frame = {"requestId": name, "method": method, "path": path, "headers": headers}
        socket.send(json.dumps({**frame, "data": data}))
        reply = receive(socket)
        assert reply["requestId"] in (name, [name])
        return reply


def receive(socket):
    return json.loads(socket.recv(10))


def history(caller, path):
    """Every frame of a watch from the start, as text."""
    with caller.socket() as socket:
        reply = caller.ask(socket, "watch", path, x_oada_rev=0)
        assert reply["status"] == 200
        frames = [receive(socket)]
        while frames[-1]["change"][0]["body"]["_rev"] < int(reply["headers"]["x-oada-rev"]):
            frames.append(receive(socket))
    return json.dumps(frames, ensure_ascii=False)
