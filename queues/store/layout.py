"""Where things are in Redis. docs/architecture.md explains the layout."""

from typing import NamedTuple

from queues.core import names
from queues.core.figures import Step
from queues.core.records import State

# Raise this with any change that older code could misread, and migrate what is stored.
FORMAT = 1

# In the order that lua/lib/base.lua names them.
QUEUE_KEYS = (
    *("records", "payloads", "details", "index", "leases", "control", "tally", "figures"),
    *("uniques", "feed", "schedules"),
)

# The OADA server's resources are addressed as a queue of this name, which no real one can have.
RESOURCES = ".oada"
# In the order that resources/lua/base.lua names them.
RESOURCE_KEYS = (
    *("heads", "cells", "order", "links", "history", "control"),
    *("loose", "changed", "buried", "filed", "trash"),
)

# The first byte of an index member says which index it belongs to.
STATE_CODES: dict[State, str] = {
    "scheduled": "s",
    "queued": "q",
    "running": "r",
    "success": "y",
    "failure": "f",
    "cancelled": "c",
    "deleted": "d",
}
RUN_ORDER, DUE_ORDER, BY_GROUP, BY_KIND = "O", "D", "G", "K"
NEEDS, FOLLOWERS, RATE_LOG = "N", "F", "R"

# An instant that never comes. It is the largest whole number that Lua holds exactly.
FOREVER = 2**53

# For a script whose keys belong to no queue.
NO_QUEUE = "."
DEPENDANTS_FEED = "dependants"
# Ends the name of the duties' channel. On the runners' one, each new job would wake every process.
DUTIES = ":duties"
STAMP_LENGTH = 7
LOG_PAGE = 4096


class Series(NamedTuple):
    """Figures at one resolution. A period's score in the `figures` key is `base` + its number."""

    base: int
    minutes: int
    per_task: bool
    kept: int | None  # periods; None leaves it to the KEEP_DAILY_COUNTS setting


QUEUE_SERIES: dict[Step, Series] = {
    "minute": Series(1 * 10**9, 1, False, 25 * 60),
    "hour": Series(2 * 10**9, 60, False, 8 * 24),
    "day": Series(3 * 10**9, 24 * 60, False, None),
}
TASK_SERIES: dict[Step, Series] = {
    "minute": Series(4 * 10**9, 1, True, 61),
    "hour": Series(5 * 10**9, 60, True, 25),
    "day": Series(6 * 10**9, 24 * 60, True, 8),
}
ALL_TIME_SERIES = Series(7 * 10**9, 10**9, True, 1)


def queue_keys(prefix: str, queue: str) -> list[str]:
    if queue == RESOURCES:
        return [f"{prefix}:{{{queue}}}:{name}" for name in RESOURCE_KEYS]
    # Yerbie's tokens are unique across its queues, so those must share a Cluster slot.
    tag = names.YERBIE if queue.startswith(names.YERBIE) else queue
    shared, own = f"{prefix}:{{{tag}}}", f"{prefix}:{{{tag}}}{queue[len(tag) :]}"
    return [f"{shared if name == 'uniques' else own}:{name}" for name in QUEUE_KEYS]


def shared_key(prefix: str, name: str) -> str:
    """A key that belongs to no queue. No queue's name starts with a dot."""
    return f"{prefix}:{{.}}:{name}"


def events_channel(prefix: str) -> str:
    """Carries `wake`, `cancel`, `feed` or `schedules`, and a queue's name.

    `<this>:<job key>` carries the end of a job that is awaited.
    """
    return f"{prefix}:events"


def stamp(instant: int) -> bytes:
    return min(max(instant, 0), FOREVER).to_bytes(STAMP_LENGTH)
