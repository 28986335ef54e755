"""Acting on queues and workers."""

from datetime import datetime, timedelta

import msgspec

from queues.actions.actors import Actor
from queues.actions.audit import audited
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.options import QueueLimits
from queues.core.times import to_datetime
from queues.scheduling import check_pause
from queues.store import changing, get_store, registry


def pause_queue(
    actor: Actor, queue: str, reason: str = "", until: datetime | timedelta | None = None
) -> None:
    actor.require("manage_queues", queue=names.check_queue_name(queue))
    store = get_store()
    reason, end = store.run(check_pause(reason, until))
    detail = {"reason": reason}
    if until is not None:
        detail["until"] = to_datetime(end).isoformat()
    with audited(actor, "pause", queue, **detail):
        store.run(changing.pause_queue(queue, actor.name, reason, end))


def resume_queue(actor: Actor, queue: str) -> None:
    actor.require("manage_queues", queue=names.check_queue_name(queue))
    with audited(actor, "resume", queue):
        get_store().run(changing.resume_queue(queue))


def set_limits(actor: Actor, queue: str, limits: QueueLimits) -> None:
    """A limit that is None is lifted."""
    actor.require("manage_queues", queue=names.check_queue_name(queue))
    with audited(actor, "set limits", queue, **msgspec.structs.asdict(limits)):
        get_store().run(changing.set_limits(queue, limits))


def remove_queue(actor: Actor, queue: str) -> None:
    """Forget an empty queue, with its pause, limits and figures. Its next job brings it back."""
    actor.require("manage_queues", queue=names.check_queue_name(queue))
    if queue.startswith(names.OADA):
        raise InvalidInput(f"{queue} belongs to an OADA service, and lasts as long as that does.")
    with audited(actor, "remove queue", queue):
        if obstacle := get_store().run(changing.remove_queue(queue)):
            raise InvalidInput(f"{queue} cannot be removed while it has {obstacle}.")


def order_worker(actor: Actor, worker_id: str, order: registry.WorkerOrder) -> bool:
    """Returns False if there is no such worker."""
    actor.require("manage_queues")
    actor.require_every_queue("A worker may serve any queue")
    with audited(actor, order, worker_id) as entry:
        entry.changed = int(get_store().run(registry.order_worker(worker_id, order)))
    return bool(entry.changed)
