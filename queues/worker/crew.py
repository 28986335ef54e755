"""What the parts of a supervisor share: its runners, and what it knows of their tasks."""

import socket
from typing import Literal

from queues.core.options import TaskSpec
from queues.core.workers import new_worker_id
from queues.store import Store
from queues.worker import narration
from queues.worker.leases import Leases
from queues.worker.options import WorkerOptions
from queues.worker.runners import RunnerProcess


class Crew:
    def __init__(self, store: Store, options: WorkerOptions) -> None:
        self.store, self.options = store, options
        self.host = socket.gethostname()
        self.id = new_worker_id(self.host)
        self.status: Literal["running", "draining", "stopping"] = "running"
        self.runners: set[RunnerProcess] = set()
        self.tasks: dict[str, TaskSpec] = {}
        self.isolated: set[str] = set()
        self.finished_before = 0  # attempts of the runners that have ended
        self.leases = Leases(
            store, self.runners, lambda known: options.served_queues(known, self.tasks.values())
        )

    def stop(self) -> None:
        self.status, grace = "stopping", self.store.settings.shutdown_grace
        self.drain(grace)
        if any(runner.is_busy for runner in self.runners):
            narration.say(
                f"Stopping. Running jobs have {grace:g} s to end; Ctrl-C again cuts that."
            )

    def drain(self, grace: float) -> None:
        for runner in self.runners:
            runner.drain(grace)
