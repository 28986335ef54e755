"""What workers ask of the store: claiming, reporting, finishing and keeping their leases.

A holder is whoever has claimed jobs, and is named `<worker>/<process>`. It has one lease per
queue for all of its jobs there. With the holder, a job's `started_at` is its attempt's token.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from queues.conf import Settings
from queues.core import names
from queues.core.outcomes import Outcome, Report
from queues.core.records import Record, decode_record
from queues.core.times import SECOND
from queues.store.calls import Operation, ScriptCall, ask
from queues.store.scripts import ALWAYS, READS, Script

_EXCHANGE = Script(
    "exchange", ALWAYS, "jobs", "figures", "log", "settle", "upkeep", "claim", "rate"
)
_RENEW = Script("renew", ALWAYS)
_HELD = Script("held", READS)

# The most jobs, reports or outcomes in one exchange.
BATCH = 500
# As an outcome's token: whichever attempt is running. Only for protocols that have no tokens.
ANY_ATTEMPT = 0


class Exchange(msgspec.Struct, gc=False):
    holder: str
    lease: int  # 0 leaves the holder's lease as it is
    max_deliveries: int
    days_kept: int
    lost_to_back: bool
    reports: Sequence[Report] = ()
    outcomes: Sequence[Outcome] = ()
    # How many jobs to claim: in all, of `loop_tasks`, and of other tasks.
    room: int = 0
    loop_room: int = 0
    thread_room: int = 0
    loop_tasks: str = ""  # with a space before and after each name
    claims_once: bool = False  # the holder is new and will not claim again, so a replay is safe
    disowns: bool = False  # the outcomes are not the holder's own, so its own are to be refused


class Exchanged(NamedTuple):
    more: bool  # whether more jobs could be claimed now
    limited: bool  # whether the queue has a concurrency or rate limit
    held_back: bool  # whether jobs are waiting that such a limit does not let start
    wake_in: float | None  # seconds until time alone changes something in the queue
    refused: list[str]  # keys of reports and outcomes from attempts that had lost their job
    keys: list[str]
    records: list[Record]
    payloads: list[bytes]


_decode_summary = msgspec.msgpack.Decoder(tuple[bool, bool, bool, int, list[str], list[str]]).decode


def new_exchange(settings: Settings, queue: str, holder: str, lease: float) -> Exchange:
    return Exchange(
        holder,
        round(lease * SECOND),
        settings.max_deliveries,
        settings.keep_daily_counts,
        lost_to_back=queue.startswith(names.YERBIE),
    )


def exchange(queue: str, request: Exchange) -> Operation[Exchanged]:
    """If this raises while claiming, jobs may have been claimed all the same: ask `held`."""
    replay = request.claims_once or not request.room
    summary, records, payloads = yield from ask(ScriptCall(_EXCHANGE, queue, request, (), replay))
    more, limited, held_back, wake_in, refused, keys = _decode_summary(summary)
    seconds = None if wake_in < 0 else wake_in / SECOND
    return Exchanged(
        more,
        limited,
        held_back,
        seconds,
        refused,
        keys,
        list(map(decode_record, records)),
        payloads,
    )


def finish(
    settings: Settings, queue: str, holder: str, outcomes: Sequence[Outcome]
) -> Operation[list[str]]:
    """Record any number of outcomes, and claim nothing. Returns the keys that were refused."""
    refused = []
    for first in range(0, len(outcomes), BATCH):
        request = new_exchange(settings, queue, holder, lease=0)
        request.outcomes = outcomes[first : first + BATCH]
        refused += (yield from exchange(queue, request)).refused
    return refused


def renew(queue: str, holders: list[str], lease: float) -> Operation[int]:
    """Returns how many of the holders still had a lease."""
    request = {"holders": holders, "lease": round(lease * SECOND)}
    return int((yield from ask(ScriptCall(_RENEW, queue, request))))


def held(queue: str, holder: str) -> Operation[dict[str, Record]]:
    """The jobs that the store has down as running in this holder, by key."""
    found: dict[str, Record] = {}
    while True:
        request = {"holder": holder, "skip": len(found), "limit": 2 * BATCH}
        keys, records = yield from ask(ScriptCall(_HELD, queue, request))
        for key, raw in zip(keys, records, strict=True):
            found[key.decode()] = decode_record(raw or b"", "running")
        if len(keys) < 2 * BATCH:
            return found
