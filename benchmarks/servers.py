"""The two stores: one Redis that all systems share, and Jobsite's embedded one."""

import contextlib
from pathlib import Path
from typing import Any

import redis

from benchmarks.processes import Process, free_port
from queues.store.address import socket_path
from queues.store.embedded import find_server, server_command


class Server(Process):
    def __init__(self, command: list[str], url: str) -> None:
        super().__init__(command)
        self.url = url
        self.client: Any = redis.Redis.from_url(url, protocol=2, socket_timeout=60)

    def __exit__(self, *_: object) -> None:
        self.client.close()
        super().__exit__()

    def wait_until_up(self) -> None:
        def answers() -> bool:
            with contextlib.suppress(redis.ConnectionError):
                return bool(self.client.ping())
            return False

        self.wait_until(answers, "answer")

    def flush(self) -> int:
        """Returns the bytes that the data took. In one transaction, no buffer blurs that."""
        steps = self.client.pipeline().info("memory")
        # Valkey would otherwise free the memory in the background.
        steps.execute_command("FLUSHALL", "SYNC").info("memory")
        before, _, after = steps.execute()
        return int(before["used_memory"] - after["used_memory"])


def shared_redis(folder: Path) -> Server:
    port = free_port()
    options = {
        "bind": "127.0.0.1",
        "port": str(port),
        "dir": str(folder),
        "save": "",
        "appendonly": "yes",
        "appendfsync": "everysec",
        # A rewrite would take a core from whichever system happened to be running.
        "auto-aof-rewrite-percentage": "0",
    }
    arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
    return Server([find_server(), *arguments], f"redis://127.0.0.1:{port}")


def embedded_store(home: Path) -> Server:
    return Server(server_command(home), f"unix://{socket_path(home)}")
