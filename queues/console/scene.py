"""What several regions want to know, read from the store once for all of them."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from queues.core.query import JobQuery
from queues.core.records import State, StoredJob
from queues.core.reporting.ledger import Ledger
from queues.core.services import Connection, LeftOut
from queues.core.times import HOUR, MINUTE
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


class Traffic(NamedTuple):
    """The attempts that ended in each minute of the last hour."""

    minutes: range
    succeeded: list[int]
    failed: list[int]  # those that will be retried too


def failed_attempts(figures: Mapping[str, int]) -> int:
    return figures.get("failure", 0) + figures.get("retry", 0) + figures.get("lost", 0)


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

    @cached_property
    def workers(self) -> list[WorkerInfo]:
        return self.read(registry.workers())

    @cached_property
    def live_workers(self) -> list[WorkerInfo]:
        return [worker for worker in self.workers if worker.is_alive(self.now)]

    def serving(self, queue: str) -> int:
        """How many workers take jobs from the queue."""
        return sum(w.status == "running" and queue in w.queues for w in self.live_workers)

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
        return self._slowly("traffic", _read_traffic)

    @property
    def commonest_failure(self) -> summaries.FailureGroup | None:
        groups, _ = self._slowly("cause", lambda: summaries.failure_groups(JobQuery(), [0, 1], 1))
        return groups[0] if groups else None

    @property
    def blocked(self) -> list[StoredJob]:
        """Of each queue's longest waiting jobs, those that a dependency blocks."""
        queues = [queue.name for queue in self.queues if queue.counts["scheduled"]]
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


def _read_traffic() -> Operation[dict[str, Traffic]]:
    queues = yield from registry.queue_names()
    return dict(zip(queues, (yield from together(map(_traffic_of, queues))), strict=True))


def _traffic_of(queue: str) -> Operation[Traffic]:
    start, parts = yield from history.recent_sums(queue, 60)
    traffic = Traffic(range(start, start + HOUR, MINUTE), [0] * 60, [0] * 60)
    for minute, sums in parts:
        traffic.succeeded[minute] += sums.get("success", 0)
        traffic.failed[minute] += failed_attempts(sums)
    return traffic
