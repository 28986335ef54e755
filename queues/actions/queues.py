"""Acting on queues and workers."""

from datetime import datetime, timedelta

import msgspec

from queues.actions.actors import Actor
from queues.actions.audit import audited
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.options import QueueLimits
from queues.core.strict_json import storable
from queues.core.times import check_run_after, to_datetime
from queues.store import changing, get_store, registry

_LONGEST_REASON = 500


def pause_queue(
    actor: Actor, queue: str, reason: str = "", until: datetime | timedelta | None = None
) -> None:
    actor.require("manage_queues", queue=names.check_queue_name(queue))
    if len(reason) > _LONGEST_REASON:
        raise InvalidInput(f"The reason can have at most {_LONGEST_REASON} characters.")
    reason = storable(reason.strip().replace("\0", ""), _LONGEST_REASON)
    store, end, detail = get_store(), changing.FOREVER, {"reason": reason}
    if until is not None:
        delay, instant = check_run_after(until)
        now = store.run(registry.now())
        end = max(now + delay, instant)
        if end <= now:
            raise InvalidInput("A pause has to end in the future.")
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


def order_worker(actor: Actor, worker_id: str, order: registry.WorkerOrder) -> bool:
    """Returns False if there is no such worker."""
    actor.require("manage_queues")
    actor.require_every_queue("A worker may serve any queue")
    with audited(actor, order, worker_id) as entry:
        entry.changed = int(get_store().run(registry.order_worker(worker_id, order)))
    return bool(entry.changed)
