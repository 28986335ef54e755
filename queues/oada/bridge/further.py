"""Finding more to bridge: the entries of a service's `queues`, and a watched server's services."""

import asyncio
import contextlib
from typing import Any, NoReturn

from queues.core.errors import InvalidInput
from queues.core.services import Server, entry_source, is_service_name
from queues.oada.bridge.lists import FollowedList
from queues.oada.client import Client
from queues.oada.tree import SERVICES, Layout, entries_of, segment
from queues.store import Store, services

# An entry that is a resource of its own can be filled or changed without its list hearing of it.
_AGAIN_IF_FAULTY, _AGAIN = 2.0, 60.0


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


async def find_services(store: Store, client: Client, source: str, server: Server) -> None:
    reply = await client.find("get", SERVICES)
    names = set(filter(is_service_name, entries_of(reply and reply.data)))
    known = await store.arun(services.sources())
    for name in names:
        if known.get(name, {}).get(source) != server:
            await store.arun(services.add_service(name))
            await store.arun(services.put_source(name, source, server))
            await store.arun(services.announce_change(store.settings))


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
