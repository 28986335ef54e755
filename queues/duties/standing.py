"""All the duties of one process."""

import asyncio
import contextlib
import functools
import random
import threading
from collections.abc import Sequence
from typing import NoReturn

from queues.conf import Settings
from queues.core.reporting.rules import Rule
from queues.core.schedules import Schedule
from queues.core.services import Declaration
from queues.duties.alarms import Alarms
from queues.duties.bridging import Bridges
from queues.duties.feeds import FeedConsumer
from queues.duties.reporting.collecting import collector
from queues.duties.reporting.dispatching import Dispatcher
from queues.duties.scheduler import Scheduler
from queues.duties.trouble import carrying_on
from queues.store import Store, dependencies, get_store, layout, registry, retention, yerbie
from queues.store.feed import Event
from queues.store.resources.retention import sweep_resources

_RETENTION_EVERY = 5.0


class Duties:
    def __init__(
        self,
        store: Store,
        declared: Sequence[Schedule] = (),
        *,
        services: Sequence[Declaration] = (),
        rules: Sequence[Rule] = (),
        worker: str = "",
    ) -> None:
        """`declared` are the schedules in this process's code."""
        self._store = store
        self._scheduler = Scheduler(store, declared)
        self._bridges = Bridges(store, services, worker)
        self._consumers = [FeedConsumer(store, layout.DEPENDANTS_FEED, self._tell_dependants)]
        self._consumers.append(collector(store))
        self._dispatcher = Dispatcher(store, rules)

    async def keep(self) -> None:
        """Until cancelled."""
        alarms = Alarms(self._store)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_retention())
            group.create_task(self._scheduler.keep(alarms.for_event("schedules")))
            group.create_task(self._bridges.keep(*map(alarms.for_event, ("services", "feed"))))
            group.create_task(self._dispatcher.keep(alarms.for_event("rules")))
            for consumer in self._consumers:
                group.create_task(consumer.keep(alarms.for_event("feed")))
            await alarms.listen()

    async def catch_up(self) -> None:
        """Deal with every job that has ended so far, for at most the store's timeout."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._store.settings.store_timeout):
                for consumer in self._consumers:
                    with carrying_on("Catching up with the feeds"):
                        await consumer.catch_up()
                with carrying_on("Catching up with OADA services"):
                    await self._bridges.catch_up()
                with carrying_on("Catching up with notifications and reports"):
                    await self._dispatcher.catch_up()

    async def _tell_dependants(self, queue: str, events: list[Event]) -> None:
        await self._store.arun(dependencies.handle_events(queue, events))

    async def _keep_retention(self) -> NoReturn:
        while True:
            with carrying_on("Reading what other processes keep"):
                await self._remove_old(
                    await self._store.arun(retention.with_others_raises(self._store.settings))
                )
            with carrying_on("Upkeep of Yerbie's queues"):
                await self._store.arun(yerbie.keep_up(self._store.settings))
            await asyncio.sleep(_RETENTION_EVERY * random.uniform(0.5, 1.5))

    async def _remove_old(self, kept: Settings) -> None:
        with carrying_on("Retention"):
            while await self._store.arun(retention.enforce_retention(kept)):
                pass
            await self._store.arun(registry.forget_dead_workers())
        with carrying_on("Retention of OADA's resources"):
            await self._store.arun(sweep_resources(kept))


@functools.cache
def keep_in_background() -> None:
    """For a web process, whose jobs may all be run by workers in other languages."""
    duties = Duties(get_store())
    threading.Thread(target=lambda: asyncio.run(duties.keep()), name="duties", daemon=True).start()
