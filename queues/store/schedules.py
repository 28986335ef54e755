"""Recurring schedules, which are kept with their queues."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from queues.core import names, strict_json
from queues.core.errors import InvalidInput
from queues.core.schedules import UNDECLARED_AFTER, Schedule, StoredSchedule
from queues.store import registry
from queues.store.calls import Operation, ScriptCall, ask, batches_by_queue, each_of, together
from queues.store.enqueueing import ADDING, new_run, owner_id
from queues.store.layout import FOREVER
from queues.store.scripts import ALWAYS, GROWS, READS, Script

_PUT = Script("put_schedule", GROWS, "schedules")
_DECLARE = Script("declare_schedules", ALWAYS, "schedules")
_CHANGE = Script("change_schedule", ALWAYS, "schedules")
_TICK = Script("tick", GROWS, *ADDING, "schedules")
_READ = Script("read_schedules", READS)

_BATCH = 100


class _Stored(msgspec.Struct):
    spec: str
    digest: str
    next_at: int
    paused: bool = False
    skipped: int = 0
    recent: list[str] = []
    declared_at: int = 0


class QueueSchedules(NamedTuple):
    version: str
    schedules: list[StoredSchedule]


class Listed(NamedTuple):
    """What it takes to sort and filter schedules without reading them."""

    name: str
    task: str
    queue: str


class Tick(NamedTuple):
    schedule: Schedule
    digest: str
    due: int


_decode_stored = msgspec.msgpack.Decoder(_Stored).decode
_decode_schedule = msgspec.json.Decoder(Schedule).decode


def read_schedules(queue: str, known_version: str = "") -> Operation[QueueSchedules]:
    """There are no schedules in the answer if its version is the known one."""
    found: dict[bytes, bytes] = {}
    cursor, version = "0", None
    while True:
        request = {"cursor": cursor, "known": known_version}
        changed_at, next_cursor, fields = yield from ask(ScriptCall(_READ, queue, request))
        found.update(zip(fields[::2], fields[1::2], strict=True))
        # The first page's, so that a change during the scan leads to another.
        cursor, version = next_cursor.decode(), version or changed_at.decode()
        if cursor == "0":
            return QueueSchedules(version, list(_decode(queue, list(found.values()))))


class Catalogue:
    """The names of all schedules. It reads a queue's again only after they have changed."""

    def __init__(self) -> None:
        # One value, since threads share it: the version of each queue, and the list that fits.
        self._known: tuple[dict[str, str], list[Listed]] = ({}, [])

    def listed(self) -> Operation[list[Listed]]:
        """By name, whatever its letter case."""
        known, listed = self._known
        queues = yield from registry.queue_names()
        read = yield from together(read_schedules(each, known.get(each, "")) for each in queues)
        versions = {queue: each.version for queue, each in zip(queues, read, strict=True)}
        if versions != known:
            listed = [each for each in listed if versions.get(each.queue) == known[each.queue]]
            for queue, of_queue in zip(queues, read, strict=True):
                found = (each.schedule for each in of_queue.schedules)
                listed += (Listed(each.name, each.task, queue) for each in found)
            listed.sort(key=lambda each: each.name.lower())
            self._known = versions, listed
        return listed


def read_listed(listed: Sequence[Listed]) -> Operation[list[StoredSchedule]]:
    """In the same order, without those that are gone."""
    found = {}
    for queue, batch in batches_by_queue(((each.queue, each.name) for each in listed), _BATCH):
        reply = yield from ask(ScriptCall(_READ, queue, {"names": batch}))
        found.update({(queue, each.schedule.name): each for each in _decode(queue, reply[2][1::2])})
    return [found[each.queue, each.name] for each in listed if (each.queue, each.name) in found]


def find_schedule(name: str) -> Operation[StoredSchedule | None]:
    found = yield from _named(name)
    return max(found, key=lambda each: each.declared_at, default=None)


def put_schedule(schedule: Schedule) -> Operation[None]:
    """Create it, or replace the one of that name, in whichever queue that is."""
    now = yield from registry.now()
    existing = yield from _named(schedule.name)
    taken = InvalidInput(f"The schedule {schedule.name} is declared in code, so change it there.")
    if any(each.schedule.in_code and not each.is_orphaned(now) for each in existing):
        raise taken
    yield from registry.register_queue(schedule.queue_name)
    request = {**_definition(schedule, now), "undeclared_after": UNDECLARED_AFTER}
    if not (yield from ask(ScriptCall(_PUT, schedule.queue_name, request))):
        raise taken
    for old in existing:
        if old.schedule.queue_name != schedule.queue_name:
            yield from delete_schedule(old.schedule, now)
            if old.paused:
                yield from set_paused(schedule, True)


def declare_schedules(schedules: Sequence[Schedule]) -> Operation[None]:
    now = yield from registry.now()
    # A store that is full refuses this, and the queues are then known anyway.
    yield from each_of(map(registry.register_queue, {each.queue_name for each in schedules}))
    definitions = ((each.queue_name, _definition(each, now)) for each in schedules)
    for queue, batch in batches_by_queue(definitions, _BATCH):
        request = {"definitions": batch, "undeclared_after": UNDECLARED_AFTER}
        yield from ask(ScriptCall(_DECLARE, queue, request))


def set_paused(schedule: Schedule, paused: bool) -> Operation[bool]:
    next_at = _next_tick(schedule, (yield from registry.now()))
    return (yield from _change(schedule, "pause" if paused else "resume", next_at=next_at))


def delete_schedule(schedule: Schedule, undeclared_since: int) -> Operation[bool]:
    """Unless a worker has declared it since that instant. Its jobs stay."""
    return (yield from _change(schedule, "delete", undeclared_since=undeclared_since))


def tick(ticks: Sequence[Tick], now: int) -> Operation[list[int]]:
    """Returns when each ticks next: FOREVER if it is paused, gone or defined otherwise now.

    However many ticks were missed, they make one job.
    """
    requests = [
        {
            **_job(each.schedule, key),
            "digest": each.digest,
            "due": each.due,
            "next_at": _next_tick(each.schedule, max(now, each.due)),
            "overlap": each.schedule.overlap,
        }
        for each, key in zip(ticks, names.new_keys(len(ticks)), strict=True)
    ]
    next_ticks = [FOREVER] * len(ticks)
    numbered = ((each.schedule.queue_name, number) for number, each in enumerate(ticks))
    for queue, numbers in batches_by_queue(numbered, _BATCH):
        call = ScriptCall(_TICK, queue, {"ticks": [requests[number] for number in numbers]})
        for number, next_at in zip(numbers, (yield from ask(call)), strict=True):
            next_ticks[number] = next_at
    return next_ticks


def run_now(schedule: Schedule) -> Operation[str]:
    """Add a job between ticks, even while paused. Returns its id, or that of the job which has
    its unique key."""
    (key,) = names.new_keys(1)
    call = ScriptCall(_TICK, schedule.queue_name, {"ticks": [_job(schedule, key)]})
    (reply,) = yield from ask(call)
    return owner_id(reply) if isinstance(reply, bytes) else names.job_id(schedule.queue_name, key)


def _job(schedule: Schedule, key: str) -> dict[str, Any]:
    return {"name": schedule.name, "run": new_run(schedule.job(), key)}


def _next_tick(schedule: Schedule, after: int) -> int:
    return schedule.recurrence.next_after(after) or FOREVER


def _definition(schedule: Schedule, now: int) -> dict[str, Any]:
    return {
        "name": schedule.name,
        "spec": strict_json.encode(schedule).decode(),
        "digest": schedule.digest,
        "timing": strict_json.encode(schedule.recurrence).decode(),
        "next_at": _next_tick(schedule, now),
    }


def _change(
    schedule: Schedule, verb: Literal["pause", "resume", "delete"], **request: int
) -> Operation[bool]:
    call = ScriptCall(
        _CHANGE, schedule.queue_name, {"name": schedule.name, "verb": verb, **request}
    )
    return bool((yield from ask(call)))


def _named(name: str) -> Operation[list[StoredSchedule]]:
    queues = yield from registry.queue_names()
    request = {"names": [name]}
    replies = yield from together(ask(ScriptCall(_READ, each, request)) for each in queues)
    pairs = zip(queues, replies, strict=True)
    return [each for queue, reply in pairs for each in _decode(queue, reply[2][1:])]


def _decode(queue: str, values: list[bytes]) -> Iterator[StoredSchedule]:
    for value in values:
        try:
            stored = _decode_stored(value)
            schedule = _decode_schedule(stored.spec)
        except ValueError:
            continue  # one damaged schedule must not stop the others
        recent = [names.job_id(queue, key) for key in stored.recent]
        yield StoredSchedule(
            schedule,
            stored.digest,
            stored.next_at,
            stored.paused,
            stored.skipped,
            recent,
            stored.declared_at,
        )
