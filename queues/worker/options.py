"""What a worker was asked to do."""

from collections.abc import Iterable

import msgspec

from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.options import TaskSpec

# How long a job has to end after it was told to stop, before its process is given up.
STOP_GRACE = 1.0


class WorkerOptions(msgspec.Struct, frozen=True):
    queues: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    processes: int = 1
    threads: int = 8
    concurrency: int = 100
    burst: bool = False
    reload: bool = False
    local_tasks: bool = False  # also import ./tasks.py, once there is one
    max_memory: int | None = None  # MiB for each runner

    def __post_init__(self) -> None:
        for queue in self.queues:
            names.check_queue_name(queue)
        for name, most in (("processes", 256), ("threads", 1000), ("concurrency", 10_000)):
            if not 1 <= getattr(self, name) <= most:
                raise InvalidInput(f"--{name} must be from 1 to {most:,}.")
        if self.max_memory is not None and self.max_memory < 100:
            raise InvalidInput("--max-memory is in MiB, and must be at least 100.")

    def served_queues(self, known: Iterable[str], tasks: Iterable[TaskSpec]) -> list[str]:
        """Those named, or else the tasks' own and every other that belongs to no protocol."""
        if self.queues:
            return list(dict.fromkeys(self.queues))
        ordinary = (queue for queue in known if not queue.startswith((names.YERBIE, names.OADA)))
        return sorted({*ordinary, *(task.queue_name for task in tasks)})
