"""How a supervisor keeps its runners' leases."""

import asyncio
import time
from collections.abc import Callable, Collection
from typing import NoReturn, Protocol

from queues.core.errors import JobsiteError, StoreUnavailable
from queues.store import Store, registry, working
from queues.store.calls import Operation, each_of
from queues.worker import narration
from queues.worker.board import Board, Gauge

# As shares of the lease: when to renew it, and if that fails, when runners stop their jobs and
# when they are killed. Both come before the store would give the jobs to someone else.
_RENEW_AFTER, _STOP_AFTER, _KILL_AFTER = 0.15, 0.7, 0.9
_RETRY_AFTER = 0.25


class Holding(Protocol):
    holder: str
    board: Board


class Leases:
    def __init__(
        self,
        store: Store,
        runners: Collection[Holding],
        select_queues: Callable[[list[str]], list[str]],
    ) -> None:
        self._store, self._runners, self._select_queues = store, runners, select_queues
        self._lease = store.settings.lease
        self._renewed_at = time.monotonic()
        self._is_down = False
        self.queues: list[str] = []

    def tell(self, runner: Holding) -> None:
        runner.board.gauges[Gauge.LEASED_UNTIL] = self._renewed_at + _STOP_AFTER * self._lease

    def has_lapsed(self, now: float) -> bool:
        return now > self._renewed_at + _KILL_AFTER * self._lease

    def find_queues(self) -> Operation[list[str]]:
        """Returns all that a runner may have jobs of, which is more if one turned remote."""
        known, local = yield from registry.queues_for_workers()
        self.queues = self._select_queues([*local, *self.queues])
        return self._select_queues(known)

    async def keep(self) -> NoReturn:
        while True:
            started_at = time.monotonic()
            try:
                await self._store.arun(self._renew())
            except JobsiteError as error:
                if not self._is_down:
                    narration.warn(f"{error} Trying again.")
                self._is_down = True
                await asyncio.sleep(_RETRY_AFTER)
                continue
            if self._is_down:
                narration.say("The store is back.")
            self._renewed_at, self._is_down = started_at, False
            for runner in self._runners:
                self.tell(runner)
            # From its start, as the lease is: a renewal that took long has little of it left.
            await asyncio.sleep(started_at + min(_RENEW_AFTER * self._lease, 5) - time.monotonic())

    def _renew(self) -> Operation[None]:
        queues = yield from self.find_queues()
        holders = [runner.holder for runner in self._runners]
        for result in (yield from each_of(working.renew(q, holders, self._lease) for q in queues)):
            # Any other error concerns one queue, whose jobs its runners cannot have claimed.
            if isinstance(result, StoreUnavailable):
                raise result
