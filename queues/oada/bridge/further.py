"""Finding more to bridge: the entries of a service's `queues`, and a watched server's services."""

import asyncio
import contextlib
import logging
from typing import Any, NoReturn

from queues.core.errors import InvalidInput
from queues.core.services import NAME_RULE, LeftOut, Server, entry_source, is_service_name
from queues.oada.bridge.lists import FollowedList
from queues.oada.client import Client
from queues.oada.tree import SERVICES, Layout, entries_of, segment
from queues.store import Store, services

logger = logging.getLogger("queues")

# An entry that is a resource of its own can be filled or changed without its list hearing of it.
_AGAIN_IF_FAULTY, _AGAIN = 2.0, 60.0
_LEFT_OUT_NAMED = 10


class Finder:
    """Finds the services of one server, and tells of those that cannot be bridged."""

    def __init__(self, store: Store, client: Client, source: str) -> None:
        self._store, self._client, self._source = store, client, source
        self._told: LeftOut | None = None

    async def names(self) -> set[str]:
        reply = await self._client.find("get", SERVICES)
        found = entries_of(reply and reply.data).keys()
        unfit = sorted(name for name in found if not is_service_name(name))
        left_out = LeftOut(self._client.domain, tuple(unfit[:_LEFT_OUT_NAMED]), len(unfit))
        if left_out != self._told:
            await self._store.arun(services.put_left_out(self._source, left_out))
            self._told = left_out
            if unfit:
                logger.warning("%s A service's name has to be a queue's. %s", left_out, NAME_RULE)
        return found - unfit

    async def add_all(self) -> None:
        """Makes this server a source of each of its services."""
        store, server, names = self._store, self._client.server, await self.names()
        known = await store.arun(services.sources())
        new = [name for name in names if known.get(name, {}).get(self._source) != server]
        for name in new:
            await store.arun(services.add_service(name))
            await store.arun(services.put_source(name, self._source, server))
        if new:
            await store.arun(services.announce_change(store.settings))


async def follow_queues(store: Store, client: Client, service: str, source: str) -> NoReturn:
    path, changed = Layout(service).queues, asyncio.Event()
    was_empty = False

    def on_whole(entries: dict[str, Any]) -> None:
        nonlocal was_empty
        if entries or not was_empty:
            changed.set()
        was_empty = not entries

    queues = FollowedList(client, path, on_whole, lambda *_: changed.set())
    await queues.read()
    async with asyncio.TaskGroup() as group:
        group.create_task(queues.follow())
        known = None
        while True:
            changed.clear()
            found = await _read_entries(client, path, source)
            if found != known:
                await _replace(store, service, entry_source(source, ""), known := found)
            is_faulty = any(server.problem for server in found.values())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_AGAIN_IF_FAULTY if is_faulty else _AGAIN):
                    await changed.wait()


async def _read_entries(client: Client, path: str, source: str) -> dict[str, Server]:
    reply, found = await client.find("get", path), {}
    for key, value in entries_of(reply and reply.data).items():
        if isinstance(value, dict) and "_id" in value:
            entry = await client.find("get", f"{path}/{segment(key)}")
            value = entry and entry.data
        found[entry_source(source, key)] = _server_of(value)
    return found


def _server_of(entry: Any) -> Server:
    fields = entry if isinstance(entry, dict) else {}
    try:
        return Server.checked(fields.get("domain", ""), fields.get("token"))
    except InvalidInput as error:
        return Server(problem=str(error))


async def _replace(store: Store, service: str, prefix: str, found: dict[str, Server]) -> None:
    known = (await store.arun(services.sources())).get(service, {})
    for source in known.keys() - found.keys():
        if source.startswith(prefix):
            await store.arun(services.remove_source(service, source))
    for source, server in found.items():
        await store.arun(services.put_source(service, source, server))
    await store.arun(services.announce_change(store.settings))
