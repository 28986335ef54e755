"""What belongs to no single queue: the lists of queues, tasks and workers."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

import msgspec

from queues.core import strict_json
from queues.core.options import TaskSpec
from queues.core.times import SECOND
from queues.core.workers import WorkerInfo
from queues.store.calls import Operation, ScriptCall, Shared, ask, ask_all, together
from queues.store.feed import SUBSCRIPTIONS, Subscription, attach, detach, subscriptions
from queues.store.scripts import ALWAYS, Script, shared_script

T = TypeVar("T")
WorkerOrder = Literal["drain", "stop"]

_QUEUES, _TASKS, _WORKERS, _ORDERS = map(Shared, ("queues", "tasks", "workers", "worker-orders"))
_REMOTE_QUEUES = Shared("remote-queues")
_MARK_FORMAT = Script("mark_format", ALWAYS)
_PUT_SUBSCRIPTION = shared_script("put_subscription")
_FORGET_WORKERS_AFTER = 3600 * SECOND


def now() -> Operation[int]:
    """The store's clock."""
    seconds, microseconds = yield from ask(("TIME",))
    return int(seconds) * SECOND + int(microseconds)


def register_queue(queue: str) -> Operation[None]:
    # In this order, a queue that takes jobs is always one that workers can find.
    yield from ask(("SADD", _QUEUES, queue))
    for subscription in (yield from subscriptions()):
        if subscription.covers(queue):
            yield from attach(queue, subscription)
    yield from ask(ScriptCall(_MARK_FORMAT, queue, {}))


def queue_names() -> Operation[list[str]]:
    return sorted(name.decode() for name in (yield from ask(("SMEMBERS", _QUEUES))))


def subscribe(subscription: Subscription) -> Operation[None]:
    """From now on the feeds of its queues, future ones too, keep events until it has seen them.

    Subscribing again changes what it covers. Retention waits for a subscriber, so one that is
    no longer consumed has to be unsubscribed.
    """
    # In this order, a queue that is registered meanwhile is attached by one side or the other.
    name, version, encoded = (
        subscription.name,
        subscription.version,
        strict_json.encode(subscription),
    )
    yield from ask(("EVAL", _PUT_SUBSCRIPTION, 1, SUBSCRIPTIONS, name, version, encoded))
    yield from together(
        attach(queue, subscription) if subscription.covers(queue) else detach(queue, name, version)
        for queue in (yield from queue_names())
    )


def unsubscribe(name: str, version: int = 0) -> Operation[None]:
    yield from ask(("EVAL", _PUT_SUBSCRIPTION, 1, SUBSCRIPTIONS, name, version, ""))
    yield from together(detach(queue, name, version) for queue in (yield from queue_names()))


def publish_tasks(specs: Iterable[TaskSpec]) -> Operation[None]:
    fields = [part for spec in specs for part in (spec.name, strict_json.encode(spec))]
    if fields:
        yield from ask(("HSET", _TASKS, *fields))


def publish_remote_tasks(specs: Sequence[TaskSpec]) -> Operation[None]:
    """For workers in other languages. Ours then leave those queues alone, unless told to."""
    if queues := {spec.queue_name for spec in specs}:
        yield from ask(("SADD", _REMOTE_QUEUES, *queues))
        yield from together(map(register_queue, queues))
        yield from publish_tasks(specs)


def queues_for_workers() -> Operation[tuple[list[str], list[str]]]:
    """All the queues, and those that no remote worker has a task for."""
    known, remote = yield from ask_all([("SMEMBERS", _QUEUES), ("SMEMBERS", _REMOTE_QUEUES)])
    return [name.decode() for name in known], [name.decode() for name in {*known} - {*remote}]


def tasks() -> Operation[list[TaskSpec]]:
    """Every task that a worker has published."""
    specs = _decode_all((yield from ask(("HVALS", _TASKS))), TaskSpec)
    return sorted(specs, key=lambda spec: spec.name)


def task(name: str) -> Operation[TaskSpec | None]:
    raw = yield from ask(("HGET", _TASKS, name))
    specs = _decode_all([raw], TaskSpec) if raw else (yield from tasks())
    return next((spec for spec in specs if name in (spec.name, *spec.aliases)), None)


def announce_worker(info: WorkerInfo) -> Operation[WorkerOrder | None]:
    """Say that a worker is alive. Returns what an operator has told it to do."""
    info = msgspec.structs.replace(info, seen_at=(yield from now()))
    # A store that is full refuses the first call, and the worker is needed all the more.
    _, order = yield [
        ("HSET", _WORKERS, info.id, strict_json.encode(info)),
        ("HGET", _ORDERS, info.id),
    ]
    return order.decode() if isinstance(order, bytes) else None  # type: ignore[return-value]


def forget_worker(worker_id: str) -> Operation[None]:
    yield from ask_all([("HDEL", _WORKERS, worker_id), ("HDEL", _ORDERS, worker_id)])


def worker(worker_id: str) -> Operation[WorkerInfo | None]:
    raw = yield from ask(("HGET", _WORKERS, worker_id))
    return next(iter(_decode_all([raw] if raw else [], WorkerInfo)), None)


def workers() -> Operation[list[WorkerInfo]]:
    """Those that died within the last hour too: see `WorkerInfo.is_alive`."""
    found = _decode_all((yield from ask(("HVALS", _WORKERS))), WorkerInfo)
    return sorted(found, key=lambda info: info.id)


def forget_dead_workers() -> Operation[None]:
    cutoff = (yield from now()) - _FORGET_WORKERS_AFTER
    for info in (yield from workers()):
        if info.seen_at < cutoff:
            yield from forget_worker(info.id)


def order_worker(worker_id: str, order: WorkerOrder) -> Operation[bool]:
    """`drain` lets running jobs take their time; `stop` gives them the shutdown grace."""
    if not (yield from ask(("HEXISTS", _WORKERS, worker_id))):
        return False
    yield from ask(("HSET", _ORDERS, worker_id, order))
    return True


def _decode_all(values: list[bytes], type: type[T]) -> list[T]:
    decoded = []
    for value in values:
        try:
            decoded.append(msgspec.json.decode(value, type=type))
        except ValueError:
            continue  # one damaged entry must not hide the others
    return decoded
