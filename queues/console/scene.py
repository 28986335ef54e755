"""What several regions want to know, read from the store once for all of them."""

import operator
import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from queues.console import formats
from queues.core.query import JobQuery
from queues.core.records import State, StoredJob
from queues.core.reporting.ledger import Ledger
from queues.core.services import Connection, LeftOut
from queues.core.workers import WorkerInfo
from queues.store import (
    Store,
    dependencies,
    get_store,
    health,
    history,
    ledgers,
    reading,
    registry,
    services,
    summaries,
)
from queues.store.calls import Operation, together

T = TypeVar("T")

# Figures by the minute and the store's configuration need not be read for every tick.
SLOW_READINGS_LAST = 2.0
WAITING_LOOKED_AT = 100
_slow_readings: dict[str, tuple[Store, float, Any]] = {}


class Traffic:
    """The attempts that ended in each minute of the last hour."""

    def __init__(self, endings: history.Endings) -> None:
        self.minutes, self.succeeded = endings.starts, endings.success
        self.failed = list(map(operator.add, endings.failure, endings.retried))

    @cached_property
    def sparkline(self) -> str:
        def by_twos(counts: list[int]) -> list[int]:
            return list(map(operator.add, counts[::2], counts[1::2]))

        return formats.sparkline(by_twos(self.succeeded), by_twos(self.failed))


class Scene:
    """Lasts for one request or one tick."""

    def __init__(self) -> None:
        self.store = get_store()
        self.masker = self.store.settings.masker
        self.read = self.store.run

    @cached_property
    def now(self) -> int:
        return self.read(registry.now())

    @cached_property
    def queues(self) -> list[summaries.QueueSummary]:
        found = self.read(summaries.summarize_queues())
        if found:
            self.__dict__.setdefault("now", found[0].read_at)
        return found

    def total(self, state: State) -> int:
        return sum(queue.counts[state] for queue in self.queues)

    def queues_with(self, state: State) -> tuple[str, ...]:
        """For `only_queues`, which spares a query a call to each of the others."""
        return tuple(queue.name for queue in self.queues if queue.counts[state])

    @cached_property
    def workers(self) -> list[WorkerInfo]:
        return self.read(registry.workers())

    @cached_property
    def live_workers(self) -> list[WorkerInfo]:
        return [worker for worker in self.workers if worker.is_alive(self.now)]

    @cached_property
    def serving(self) -> Counter[str]:
        """How many workers take jobs from each queue."""
        taking = (worker for worker in self.live_workers if worker.status == "running")
        return Counter(queue for worker in taking for queue in worker.queues)

    @property
    def health(self) -> health.Health:
        return self._slowly("health", health.read_health)

    @property
    def connections(self) -> list[Connection]:
        return self._slowly("connections", services.connections)

    @property
    def services_left_out(self) -> list[LeftOut]:
        return self._slowly("left out", services.left_out)

    @property
    def traffic(self) -> dict[str, Traffic]:
        return self._slowly("traffic", lambda: _read_traffic([each.name for each in self.queues]))

    @property
    def commonest_failure(self) -> summaries.FailureGroup | None:
        failing = JobQuery(only_queues=self.queues_with("failure"))
        groups, _ = self._slowly("cause", lambda: summaries.failure_groups(failing, [0, 1], 1))
        return groups[0] if groups else None

    @property
    def blocked(self) -> list[StoredJob]:
        """Of each queue's longest waiting jobs, those that a dependency blocks."""
        queues = self.queues_with("scheduled")
        found = self._slowly("blocked", lambda: together(map(_blocked_in, queues)))
        return [job for jobs in found for job in jobs]

    @property
    def ledgers(self) -> list[Ledger]:
        return self._slowly("ledgers", ledgers.all_ledgers)

    def _slowly(self, name: str, operation: Callable[[], Operation[T]]) -> T:
        store, read_at, value = _slow_readings.get(name, (None, 0.0, None))
        if store is not self.store or time.monotonic() - read_at > SLOW_READINGS_LAST:
            value = self.read(operation())
            _slow_readings[name] = (self.store, time.monotonic(), value)
        return value  # type: ignore[return-value]


def _blocked_in(queue: str) -> Operation[list[StoredJob]]:
    keys = yield from dependencies.longest_waiting(queue, WAITING_LOOKED_AT)
    jobs = (yield from reading.read_rows(queue, keys)) if keys else []
    return [job for job in jobs if job.record.extra.blocked_by]


def _read_traffic(queues: list[str]) -> Operation[dict[str, Traffic]]:
    found = yield from together(history.recent_endings(each, "minute", 60) for each in queues)
    return dict(zip(queues, map(Traffic, found), strict=True))
