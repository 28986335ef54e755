import email
import email.policy
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.waiting import free_port


class Endpoint:
    """Answers with each of `answers`, a status and headers, and then with `usual`."""

    def __init__(self):
        self.requests, self.answers, self.usual = [], [], (200, {})
        self.open = threading.Event()
        self.open.set()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status, headers = endpoint.answers.pop(0) if endpoint.answers else endpoint.usual
                request = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                request.json, request.status, request.at = json.loads(body), status, time.time()
                endpoint.requests.append(request)
                endpoint.open.wait(30)
                self.send_response(status)
                for header in {"content-length": "0", **headers}.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook/T0PSECRET"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def groups(self):
        accepted = (request for request in self.requests if request.status == 200)
        return [group for request in accepted for group in request.json["groups"]]

    def close(self):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()


class MailServer:
    def __init__(self):
        self.messages, self.recipients, self.answers, self.port = [], [], [], free_port()
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost")
        self._controller.start()

    async def handle_DATA(self, server, session, envelope):
        if self.answers:
            return self.answers.pop(0)
        self.recipients.append(envelope.rcpt_tos)
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def close(self):
        self._controller.stop()
