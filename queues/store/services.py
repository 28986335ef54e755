"""The OADA services, their servers and tokens, and which process bridges each of them."""

from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from queues.conf import Settings
from queues.core import names, strict_json
from queues.core.services import (
    HOME,
    Connection,
    Declaration,
    LeftOut,
    Mode,
    Server,
    ServiceInfo,
    queue_of,
)
from queues.core.times import SECOND
from queues.store import changing, feed, layout, linked, registry, summaries
from queues.store.calls import Operation, ScriptCall, Shared, ask, ask_all, together
from queues.store.scripts import ALWAYS, Script

T = TypeVar("T")

# Hashes. A field of the last five is a service's name, a space, and what the comment says.
_SERVICES = Shared("oada-services")
_WATCHED = Shared("oada-watched")  # servers on which every service is watched
_TYPES = Shared("oada-types")  # a worker's id
_SOURCES = Shared("oada-sources")  # a source's id. Only this and _WATCHED hold tokens.
_CONNECTIONS = Shared("oada-connections")  # a source's id
_PROGRESS = Shared("oada-progress")  # a source's id
_LEFT_OUT = Shared("oada-left-out")  # a source's id, after EVERY_SERVICE
_ROLES = Shared("leases")

_HOLD_ROLES = Script("hold_roles", ALWAYS)

# In place of a service's name: the search for services on the watched servers.
EVERY_SERVICE = "*"
CHANGED = "services"  # the event


class Progress(msgspec.Struct):
    """What the bridge need not do again for a source."""

    skipped_at: int = 0
    days: dict[str, int] = {}  # the revision at which each day's list was copied, by path


def announce_change(settings: Settings) -> Operation[None]:
    # If this is refused, the next poll finds the change.
    yield [("PUBLISH", layout.events_channel(settings.prefix) + layout.DUTIES, f"{CHANGED} ")]


def services() -> Operation[dict[str, ServiceInfo]]:
    return _read(_SERVICES, ServiceInfo)


def services_and_watched() -> Operation[tuple[dict[str, ServiceInfo], dict[str, Server]]]:
    both: list[Operation[Any]] = [services(), watched_servers()]
    infos, watched = yield from together(both)
    return infos, watched


def add_service(name: str) -> Operation[None]:
    """In Watch mode, unless it is known."""
    yield from registry.register_queue(queue_of(name))
    yield from ask(("HSETNX", _SERVICES, name, strict_json.encode(ServiceInfo(name))))


def set_mode(settings: Settings, name: str, mode: Mode) -> Operation[bool]:
    """Returns False if there is no such service."""
    if info := (yield from services()).get(name):
        yield from _write(_SERVICES, name, replace(info, mode=mode))
        yield from announce_change(settings)
    return info is not None


def declare(settings: Settings, declared: Declaration, worker: str) -> Operation[None]:
    """A worker starts to run the service. Repeating this for the same worker changes nothing."""
    name, queue = declared.name, queue_of(declared.name)
    if (yield from ask(("HEXISTS", _TYPES, f"{name} {worker}"))):
        return
    yield from add_service(name)
    former, now = (yield from services())[name], (yield from registry.now())
    if declared.concurrency != former.concurrency:
        limits = (yield from summaries.summarize_queue(queue)).limits
        yield from changing.set_limits(queue, replace(limits, concurrency=declared.concurrency))
    if declared.home.domain:
        yield from put_source(name, HOME, declared.home)
    else:
        yield from remove_source(name, HOME)
    if declared.skip_backlog:
        yield from _skip_backlog(settings, queue, now)
    yield from declare_types(declared, worker)
    skip_at = now if declared.skip_backlog else 0
    info = ServiceInfo(name, "run", not declared.home.domain, declared.concurrency, skip_at)
    yield from _write(_SERVICES, name, info)
    yield from announce_change(settings)


def declare_types(declared: Declaration, worker: str) -> Operation[None]:
    now = yield from registry.now()
    alive = yield from _living_workers(now)
    others = yield from _read(_TYPES, tuple[int, list[str]], f"{declared.name} ")
    yield from _write(_TYPES, f"{declared.name} {worker}", (now, declared.types))
    for other, (declared_at, _) in others.items():
        if other not in alive and declared_at < now - 60 * SECOND and other != worker:
            yield from ask(("HDEL", _TYPES, f"{declared.name} {other}"))


def known_types(name: str) -> Operation[set[str]]:
    """Those of the service's living workers, and of the one that started last."""
    declared = yield from _read(_TYPES, tuple[int, list[str]], f"{name} ")
    differ = len({tuple(types) for _, types in declared.values()}) > 1
    alive = (yield from _living_workers((yield from registry.now()))) if differ else ()
    latest = max(declared, key=lambda worker: declared[worker], default="")
    return {each for w, (_, types) in declared.items() if w in (latest, *alive) for each in types}


def sources() -> Operation[dict[str, dict[str, Server]]]:
    """The remote servers, with their tokens: by service, and then by the source's id."""
    found: dict[str, dict[str, Server]] = {}
    for field, server in (yield from _read(_SOURCES, Server)).items():
        name, _, source = field.partition(" ")
        found.setdefault(name, {})[source] = server
    return found


def put_source(name: str, source: str, server: Server) -> Operation[None]:
    yield from _write(_SOURCES, f"{name} {source}", server)


def remove_source(name: str, source: str) -> Operation[None]:
    yield from ask(("HDEL", _SOURCES, f"{name} {source}"))
    yield from forget_connection(name, source)


def forget_connection(name: str, source: str) -> Operation[None]:
    hashes = (_CONNECTIONS, _PROGRESS, _LEFT_OUT)
    yield from ask_all([("HDEL", key, f"{name} {source}") for key in hashes])
    if name != EVERY_SERVICE:
        yield from feed.detach(queue_of(name), subscriber(source))


def subscriber(source: str) -> str:
    """Each source reads the feed for itself, so that one server's outage holds up no other."""
    return names.OADA + source


def watched_servers() -> Operation[dict[str, Server]]:
    return _read(_WATCHED, Server)


def watched_id(server: Server) -> str:
    return f"watched:{names.key_from(server.domain)}"


def watch_server(settings: Settings, server: Server) -> Operation[None]:
    yield from _write(_WATCHED, watched_id(server), server)
    yield from announce_change(settings)


def unwatch_server(settings: Settings, source: str) -> Operation[bool]:
    removed = yield from ask(("HDEL", _WATCHED, source))
    yield from announce_change(settings)
    return bool(removed)


def connections() -> Operation[list[Connection]]:
    found = yield from _read(_CONNECTIONS, Connection)
    return [found[field] for field in sorted(found)]


def put_connection(connection: Connection) -> Operation[None]:
    connection = replace(connection, since=(yield from registry.now()))
    yield from _write(_CONNECTIONS, f"{connection.service} {connection.source}", connection)


def left_out() -> Operation[list[LeftOut]]:
    found = yield from _read(_LEFT_OUT, LeftOut)
    return [found[field] for field in sorted(found)]


def put_left_out(source: str, found: LeftOut) -> Operation[None]:
    field = f"{EVERY_SERVICE} {source}"
    yield from _write(_LEFT_OUT, field, found) if found.count else ask(("HDEL", _LEFT_OUT, field))


def read_progress(name: str, source: str) -> Operation[Progress]:
    raw = yield from ask(("HGET", _PROGRESS, f"{name} {source}"))
    return msgspec.json.decode(raw, type=Progress) if raw else Progress()


def put_progress(name: str, source: str, progress: Progress) -> Operation[None]:
    return _write(_PROGRESS, f"{name} {source}", progress)


def hold_roles(
    holder: str, roles: Iterable[str], lease: float, resign: Iterable[str] = ()
) -> Operation[set[str]]:
    """Of these services, those that `holder` is to bridge for the next `lease` seconds."""
    request = {
        "holder": holder,
        "roles": list(roles),
        "resign": list(resign),
        "lease": round(lease * SECOND),
    }
    return set(
        map(bytes.decode, (yield from ask(ScriptCall(_HOLD_ROLES, layout.NO_QUEUE, request))))
    )


def role_holders() -> Operation[dict[str, str]]:
    members = yield from ask(("ZRANGEBYSCORE", _ROLES, (yield from registry.now()), "+inf"))
    return dict(member.decode().split(" ", 1) for member in members)


def _skip_backlog(settings: Settings, queue: str, now: int) -> Operation[None]:
    entries = [
        linked.Linked(
            job.key, "queued", replace(origin, watched=True, skipped_at=now), job.record.changed_at
        )
        for job in (yield from linked.linked_jobs(settings, queue, ["queued"]))
        if (origin := job.record.extra.origin)
    ]
    yield from linked.put_linked(settings, queue, entries)


def _living_workers(now: int) -> Operation[Collection[str]]:
    return {worker.id for worker in (yield from registry.workers()) if worker.is_alive(now)}


def _write(key: Shared, field: str, value: object) -> Operation[None]:
    yield from ask(("HSET", key, field, strict_json.encode(value)))


def _read(key: Shared, kind: type[T], prefix: str = "") -> Operation[dict[str, T]]:
    """The fields that start with `prefix`, without it."""
    flat, start = (yield from ask(("HGETALL", key))), prefix.encode()
    return {
        field.removeprefix(start).decode(): msgspec.json.decode(value, type=kind)
        for field, value in zip(flat[::2], flat[1::2], strict=True)
        if field.startswith(start)
    }
