"""Keeping remote workers on the list of workers, by the calls that they make anyway."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from queues.actions.actors import Actor, Forbidden
from queues.conf import Settings
from queues.core.query import JobQuery
from queues.core.workers import ANNOUNCE_EVERY, WorkerInfo
from queues.store import listing, registry
from queues.store.calls import Operation
from queues.store.registry import WorkerOrder

_MOST_REMEMBERED = 10_000


@dataclass
class _Recent:
    due: float = 0
    order: WorkerOrder | None = None
    # Since it was last announced:
    finished: int = 0


_recent: dict[tuple[str, str], _Recent] = {}


def seen(
    settings: Settings,
    actor: Actor,
    name: str,
    host: str,
    queues: Collection[str],
    room: int = 0,
) -> Operation[WorkerOrder | None]:
    """Returns what an operator has told the worker to do. Most calls cost the store nothing."""
    if len(_recent) > _MOST_REMEMBERED:
        _recent.clear()
    recent = _recent.setdefault((actor.name, name), _Recent())
    if time.monotonic() < recent.due:
        return recent.order
    former = yield from _own_entry(actor, name)
    if former is None:
        now = yield from registry.now()
        former = WorkerInfo(name, host, 0, (), 1, 0, 0, started_at=now, remote=True)
    served = tuple(sorted({*former.queues, *queues}))
    running = JobQuery(states=("running",), only_queues=served, workers=(name,))
    busy = (yield from listing.count_jobs(running, settings.masker)) or 0
    newly_finished, recent.finished = recent.finished, 0
    info = replace(
        former,
        queues=served,
        concurrency=max(former.concurrency, room, busy),
        busy_async=busy,
        finished=former.finished + newly_finished,
    )
    recent.order = yield from registry.announce_worker(info)
    if recent.order:
        yield from registry.announce_worker(
            replace(info, status="draining" if recent.order == "drain" else "stopping")
        )
    recent.due = time.monotonic() + ANNOUNCE_EVERY
    return recent.order


def count_finished(actor: Actor, name: str, count: int) -> None:
    if recent := _recent.get((actor.name, name)):
        recent.finished += count


def sign_off(actor: Actor, name: str) -> Operation[None]:
    yield from _own_entry(actor, name)
    _recent.pop((actor.name, name), None)
    yield from registry.forget_worker(name)


def _own_entry(actor: Actor, name: str) -> Operation[WorkerInfo | None]:
    found = yield from registry.worker(name)
    if found and not (found.remote and all(map(actor.has_queue, found.queues))):
        raise Forbidden(f"The name {name} belongs to another worker.")
    return found
