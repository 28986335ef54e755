"""Ticking recurring schedules. Every process tries each tick, and the store lets one succeed."""

import asyncio
import heapq
import time
from collections.abc import Sequence
from typing import NoReturn

from queues.core.schedules import (
    DECLARE_EVERY,
    FORGET_UNDECLARED_AFTER,
    Schedule,
    StoredSchedule,
)
from queues.core.times import SECOND
from queues.duties.alarms import Alarm
from queues.duties.trouble import carrying_on
from queues.store import Store, registry, schedules
from queues.store.calls import Operation, each_of
from queues.store.layout import FOREVER

_POLL_EVERY = 5.0
_AFTER_ERROR = 0.5
_TICKS_AT_ONCE = 500


class Scheduler:
    def __init__(self, store: Store, declared: Sequence[Schedule] = ()) -> None:
        """`declared` are the schedules in this process's code."""
        self._store, self._declared = store, declared
        self._own_digests = {each.digest for each in declared}
        self._versions: dict[str, str] = {}
        # By queue, a heap of (next tick, name, schedule) for those that this process may tick.
        self._heaps: dict[str, list[tuple[int, str, StoredSchedule]]] = {}
        self._clock_offset = 0  # the store's clock, less the monotonic one
        self._poll_at = self._declare_at = 0.0

    async def keep(self, alarm: Alarm) -> NoReturn:
        """`alarm` is one for the event `schedules`."""
        changed: set[str] = set()
        while True:
            pause, started = _AFTER_ERROR, time.monotonic()
            with carrying_on("Ticking schedules"):
                pause = await self._store.arun(self.step(changed))
            if changed:
                # While many are being saved, reading them all again must leave time for that.
                await asyncio.sleep(min(time.monotonic() - started, pause))
            changed = await alarm.wait(pause)

    def step(self, changed: set[str]) -> Operation[float]:
        """Do what is due. Returns the seconds until there is more."""
        if self._declared and time.monotonic() >= self._declare_at:
            yield from schedules.declare_schedules(self._declared)
            self._declare_at, self._poll_at = time.monotonic() + DECLARE_EVERY, 0
        if "" in changed or time.monotonic() >= self._poll_at:
            changed = set((yield from registry.queue_names()))
            self._poll_at = time.monotonic() + _POLL_EVERY
        if changed:
            yield from self._read_clock()
            yield from each_of(map(self._read, changed))
        failures = yield from each_of(map(self._tick, self._due_queues()))
        soonest = min((heap[0][0] for heap in self._heaps.values() if heap), default=FOREVER)
        until_tick = (soonest - self._now()) / SECOND + 0.001
        until_tick = max(until_tick, _AFTER_ERROR if any(failures) else 0)
        return max(min(until_tick, self._poll_at - time.monotonic()), 0)

    def _now(self) -> int:
        return time.monotonic_ns() // 1000 + self._clock_offset

    def _read_clock(self) -> Operation[None]:
        self._clock_offset = (yield from registry.now()) - time.monotonic_ns() // 1000

    def _due_queues(self) -> list[str]:
        now = self._now()
        return [queue for queue, heap in self._heaps.items() if heap and heap[0][0] <= now]

    def _read(self, queue: str) -> Operation[None]:
        known = self._versions.get(queue, "")
        version, found = yield from schedules.read_schedules(queue, known)
        if version == known:
            return
        self._versions[queue] = version
        self._heaps[queue] = sorted(
            (each.next_at, each.schedule.name, each)
            for each in found
            if not each.paused and (not each.schedule.in_code or each.digest in self._own_digests)
        )
        long_ago = self._now() - FORGET_UNDECLARED_AFTER
        for each in found:
            if each.schedule.in_code and each.declared_at < long_ago:
                yield from schedules.delete_schedule(each.schedule, long_ago)

    def _tick(self, queue: str) -> Operation[None]:
        heap, now = self._heaps[queue], self._now()
        due: list[tuple[int, str, StoredSchedule]] = []
        while heap and heap[0][0] <= now and len(due) < _TICKS_AT_ONCE:
            due.append(heapq.heappop(heap))
        next_ticks = [at for at, _, _ in due]
        try:
            ticks = [schedules.Tick(each.schedule, each.digest, at) for at, _, each in due]
            next_ticks = yield from schedules.tick(ticks, now)
        finally:
            for next_at, (_, name, each) in zip(next_ticks, due, strict=True):
                heapq.heappush(heap, (next_at, name, each))
