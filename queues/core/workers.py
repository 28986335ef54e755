"""A worker as it describes itself to the console."""

import re
import secrets
from typing import Literal

import msgspec

from queues.core.times import SECOND

ANNOUNCE_EVERY = 2.0
_SILENT_FOR_TOO_LONG = 15 * SECOND


class WorkerInfo(msgspec.Struct, frozen=True):
    id: str
    host: str
    pid: int
    queues: tuple[str, ...]
    processes: int
    threads: int  # per process, like `concurrency`
    concurrency: int
    status: Literal["running", "draining", "stopping"] = "running"
    busy_threads: int = 0  # over all processes, like the rest
    busy_async: int = 0
    memory: int = 0
    finished: int = 0
    started_at: int = 0
    seen_at: int = 0
    remote: bool = False  # it works over REST, so it has no pid, threads or memory

    def is_alive(self, now: int) -> bool:
        return now - self.seen_at < _SILENT_FOR_TOO_LONG


def new_worker_id(host: str) -> str:
    short_host = re.sub(r"[^a-z0-9-]", "", host.lower().partition(".")[0])[-24:]
    return f"{short_host}-{secrets.token_hex(3)}"
