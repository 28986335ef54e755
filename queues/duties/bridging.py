"""Bridging OADA services. Every process offers to, and one at a time does so for each service."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Collection
from typing import NoReturn

from msgspec.structs import replace

from queues.core.errors import JobsiteError
from queues.core.services import (
    BUILT_IN,
    HOME,
    Declaration,
    Server,
    ServiceInfo,
    parent_of,
    queue_of,
)
from queues.duties.alarms import Alarm
from queues.duties.trouble import carrying_on
from queues.oada.bridge.crossing import LEASE, Crossing
from queues.oada.bridge.further import Finder
from queues.oada.client import Client
from queues.oada.errors import OadaUnavailable
from queues.store import Store, feed, services
from queues.store.calls import together
from queues.store.services import EVERY_SERVICE

_POLL_EVERY = 1.0
_POLL_UNUSED_EVERY = 2.0


class Bridges:
    def __init__(
        self, store: Store, declared: Collection[Declaration] = (), worker: str = ""
    ) -> None:
        """`declared` are the services that this worker runs."""
        self._store, self._declared, self._worker = store, declared, worker
        self._holder = f"{worker or 'web'}/{secrets.token_hex(3)}"
        self._built_in = Finder(store, Client(Server(), store), BUILT_IN)
        self._crossings: dict[tuple[str, str], tuple[Crossing, asyncio.Task[NoReturn]]] = {}
        self._source_ids: dict[str, set[str]] = {}
        self._held: set[str] = set()

    async def keep(self, changed: Alarm, fed: Alarm) -> NoReturn:
        """The alarms are for the events `services` and `feed`."""
        relaying = asyncio.create_task(self._relay(fed))
        held_until, pause = 0.0, _POLL_EVERY
        try:
            while True:
                started = time.monotonic()
                with carrying_on("Bridging OADA services"), contextlib.suppress(OadaUnavailable):
                    pause = await self._step()
                    held_until = started + LEASE
                if time.monotonic() > held_until - _POLL_EVERY:
                    await self._stop(list(self._crossings))
                await changed.wait(pause)
        finally:
            relaying.cancel()
            await self._stop(list(self._crossings))
            if self._held:
                with contextlib.suppress(JobsiteError):
                    await self._store.arun(services.hold_roles(self._holder, (), 0, self._held))

    async def catch_up(self) -> None:
        """Until the declared services' links are taken in and their outcomes written, by anyone."""
        for declared in self._declared:
            while not await self._has_caught_up(declared):  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def _has_caught_up(self, declared: Declaration) -> bool:
        store, name = self._store, declared.name
        info = (await store.arun(services.services())).get(name)
        current = (name, info, (await store.arun(services.role_holders())).get(name))
        known = await store.arun(services.connections())
        states = {c.source: c.state for c in known if (c.service, c.info, c.holder) == current}
        up = (services.subscriber(source) for source in states if states[source] == "connected")
        unseen = await store.arun(together(feed.unseen_since(queue_of(name), each) for each in up))
        return (HOME if declared.home.domain else BUILT_IN) in states and not any(unseen)

    async def _relay(self, fed: Alarm) -> NoReturn:
        while True:
            queues = await fed.wait(3600)
            for crossing, _ in self._crossings.values():
                if "" in queues or queue_of(crossing.info.name) in queues:
                    crossing.hear_of_events()

    async def _step(self) -> float:
        store = self._store
        for declared in self._declared:
            # The runner has done so. This is for a store that has lost its data since.
            again = replace(declared, skip_backlog=False)
            await store.arun(services.declare(store.settings, again, self._worker))
        built_in = await self._built_in.names()
        infos, watched = await store.arun(services.services_and_watched())
        for name in built_in - infos.keys():
            await store.arun(services.add_service(name))
            infos[name] = ServiceInfo(name)
        if not (infos or watched or self._held):
            return _POLL_UNUSED_EVERY
        if watched:
            infos[EVERY_SERVICE] = ServiceInfo(EVERY_SERVICE)
        self._held = await store.arun(services.hold_roles(self._holder, infos, LEASE))
        remote = await store.arun(services.sources()) if self._held else {}
        wanted = {}
        for name in self._held:
            servers = watched if name == EVERY_SERVICE else remote.get(name, {})
            if name in built_in or infos[name].is_at_home:
                servers[BUILT_IN] = Server()
            await self._drop_orphans(name, servers, watched)
            wanted.update({(name, source): (infos[name], servers[source]) for source in servers})
        await self._match(wanted)
        return _POLL_EVERY

    async def _drop_orphans(
        self, name: str, servers: dict[str, Server], watched: dict[str, Server]
    ) -> None:
        for source in sorted(servers, key=lambda each: bool(parent_of(each))):
            parent = parent_of(source)
            if parent not in servers if parent else source not in (BUILT_IN, HOME, *watched):
                del servers[source]
                await self._store.arun(services.remove_source(name, source))

    async def _match(self, wanted: dict[tuple[str, str], tuple[ServiceInfo, Server]]) -> None:
        running = {key: (each.info, each.server) for key, (each, _) in self._crossings.items()}
        removed = running.keys() - wanted.keys()
        # The other sources of a service start afresh too, and take over any jobs that they share.
        shrunk = {name for name, _ in removed}
        await self._stop([k for k in running if k[0] in shrunk or running[k] != wanted[k]])
        for name, source in removed:
            self._source_ids[name].discard(source)
            if name in self._held or name == EVERY_SERVICE:
                await self._store.arun(services.forget_connection(name, source))
        for (name, source), (info, server) in wanted.items():
            siblings = self._source_ids.setdefault(name, set())
            siblings.add(source)
            if (name, source) not in self._crossings:
                crossing = Crossing(self._store, self._holder, info, source, server, siblings)
                self._crossings[name, source] = (crossing, asyncio.create_task(crossing.keep()))

    async def _stop(self, keys: list[tuple[str, str]]) -> None:
        tasks = [self._crossings.pop(key)[1] for key in keys]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
