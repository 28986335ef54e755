import httpx

from tests.support.waiting import free_port

# Made once, since it takes longer than most tests.
_TLS = httpx.create_ssl_context()


def keep_on_loopback(body):
    """The server calls the addresses that it is given, so made-up ones go to a closed port here."""
    for name in ("domain", "url"):
        if isinstance(body, dict) and isinstance(body.get(name), str) and body[name]:
            body[name] = f"http://127.0.0.1:{free_port()}"


class Client(httpx.Client):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=f"{url}/api/v1", headers=headers, timeout=30, verify=_TLS)
        self.url, self.token = url, token

    def ask(self, method, path, body=None, expect=None, **options):
        """The answer's JSON. Unless another status is expected, it has to be a success."""
        reply = self.request(method, path, json=body, **options)
        assert reply.status_code == expect if expect else reply.is_success, reply.text
        if reply.is_error:
            assert reply.headers["Content-Type"] == "application/problem+json"
            assert reply.json()["status"] == reply.status_code
        return reply.json() if reply.content else None

    def read(self, path, **params):
        return self.ask("GET", path, params=params)

    def register(self, name="resize", queue_name="images", **fields):
        self.ask("PUT", "/tasks", {"tasks": [{"name": name, "queue_name": queue_name, **fields}]})

    def enqueue(self, *args, task="resize", **fields):
        return self.ask("POST", "/jobs", {"task": task, "args": args, **fields})["id"]

    def claim(self, **fields):
        wish = {"worker": "w1", "queues": ["images"], "limit": 100, **fields}
        return self.ask("POST", "/claims", wish)["items"]

    def finish(self, *jobs, **fields):
        return self._tell("/outcomes", jobs, fields)["refused"]

    def beat(self, *jobs, **fields):
        return [each["reason"] for each in self._tell("/heartbeats", jobs, fields)["stop"]]

    def state(self, job_id):
        return self.read(f"/jobs/{job_id}")["state"]

    def _tell(self, path, jobs, fields):
        news = [{"id": job["id"], "token": job["token"], **fields} for job in jobs]
        return self.ask("POST", path, {"jobs": news})
