"""The feed: what must follow a job's end hears of it here, durably and at least once.

A queue writes events only while it has a subscriber that wants them. One process at a time
consumes for a subscriber, in order. `queues.duties.feeds` does that in every worker.
"""

from typing import Literal, NamedTuple

import msgspec

from queues.core import names
from queues.core.records import Record, State
from queues.core.times import SECOND
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, Shared, ask
from queues.store.scripts import ALWAYS, READS, Script

SUBSCRIPTIONS = Shared("subscriptions")

_ATTACH = Script("attach", ALWAYS, "subscribers")
_DETACH = Script("detach", ALWAYS, "subscribers")
_UNSEEN_SINCE = Script("unseen_since", READS, "subscribers")
_CONSUME = Script("consume", ALWAYS, "subscribers")

# The state that the job entered. `gone` (purged) and `waiting` (enqueued with dependencies)
# are written for the sake of dependencies; `gone` and `changed` (retried or restored) for OADA.
EventName = State | Literal["gone", "waiting", "changed"]


class Subscription(msgspec.Struct, frozen=True):
    name: str
    states: tuple[State, ...]  # of success, failure, cancelled and deleted
    queues: tuple[str, ...] = ()  # none means all
    # If it rises with each change, a process with older news cannot undo one.
    version: int = 0

    def covers(self, queue: str) -> bool:
        return not self.queues or queue.lower() in map(str.lower, self.queues)


class Event(NamedTuple):
    """A subscriber also gets the events that only others asked for, so it has to look."""

    queue: str
    key: str
    name: EventName
    record: Record  # as it was then
    # Rises from event to event of a queue, and is the same when an event comes again.
    position: tuple[int, ...] = ()

    @property
    def job_id(self) -> str:
        return names.job_id(self.queue, self.key)


class Consumed(NamedTuple):
    events: list[Event]
    cursor: str


_decode_events = msgspec.msgpack.Decoder(list[tuple[str, EventName, Record]]).decode


def subscriptions() -> Operation[list[Subscription]]:
    stored = yield from ask(("HVALS", SUBSCRIPTIONS))
    return [msgspec.json.decode(each, type=Subscription) for each in stored]


def attach(queue: str, subscription: Subscription) -> Operation[None]:
    states = "".join(layout.STATE_CODES[state] for state in subscription.states)
    request = {"name": subscription.name, "states": states, "version": subscription.version}
    yield from ask(ScriptCall(_ATTACH, queue, request))


def detach(queue: str, name: str, version: int = 0) -> Operation[None]:
    yield from ask(ScriptCall(_DETACH, queue, {"name": name, "version": version}))


def consume(
    queue: str, name: str, holder: str, lease: float, seen: str | None = None
) -> Operation[Consumed | None]:
    """The subscriber's next events, leased to `holder`. None if another holder has them.

    Pass their cursor as `seen` once they are dealt with; until then, they come again.
    """
    request = {"name": name, "holder": holder, "lease": round(lease * SECOND), "seen": seen}
    reply = yield from ask(ScriptCall(_CONSUME, queue, request))
    if not reply:
        return None
    events: list[Event] = []
    for entry_id, packed in zip(reply[1::2], reply[2::2], strict=True):
        time, sequence = map(int, entry_id.split(b"-"))
        numbered = enumerate(_decode_events(packed))
        events += (Event(queue, *each, (time, sequence, n)) for n, each in numbered)
    return Consumed(events, reply[0].decode())


def unseen_since(queue: str, name: str) -> Operation[int | None]:
    """The instant of the oldest event that the subscriber has yet to deal with."""
    reply = yield from ask(ScriptCall(_UNSEEN_SINCE, queue, {"name": name}))
    return int(reply) if reply else None
