import contextlib

import redis

from queues.store.embedded import find_server
from tests.support.programs import Program
from tests.support.waiting import eventually, free_port


class RedisServer:
    """A real Redis or Valkey on loopback. `options` are those of its command line."""

    def __init__(self, folder, **options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2)
        options = {
            "port": self.port,
            "loglevel": "warning",
            "bind": "127.0.0.1",
            "dir": folder,
            "save": "",
            **options,
        }
        self._arguments = [
            part
            for name, value in options.items()
            for part in (f"--{name.replace('_', '-')}", value)
        ]
        self.start()

    def start(self):
        self.program = Program(find_server(), *self._arguments)
        eventually(self._answers, what=lambda: self.program.output)

    def kill(self):
        self.program.process.kill()
        self.program.wait()

    def close(self):
        self.client.close()
        self.program.close()

    def _answers(self):
        with contextlib.suppress(redis.ConnectionError):
            return self.client.ping()
        return False
