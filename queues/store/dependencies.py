"""Jobs that wait for others. The two may be on different nodes, so the feed joins them.

A waiting job lists what it *needs*, and each of those jobs lists its *followers*. Every step here
can be repeated.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from queues.core import names
from queues.core.errors import InvalidInput
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask, batches_by_queue
from queues.store.feed import Event
from queues.store.listing import find_rows
from queues.store.scripts import ALWAYS, READS, Script

T = TypeVar("T")

_FOLLOW = Script("follow", ALWAYS, "jobs", "subscribers")
_UNFOLLOW = Script("unfollow", ALWAYS, "jobs")
_RESOLVE = Script("resolve", ALWAYS, "jobs")
_LONGEST_WAITING = Script("longest_waiting", READS)
_LINKS = Script("links", READS)

_BATCH = 500
# What one call reads of each job, which for nearly all is everything.
_FIRST_LOOK, _JOBS_PER_LOOK = 10, 200


def unmet(job_ids: Iterable[str]) -> Operation[set[str]]:
    """Those of the jobs that have not succeeded. All of them have to exist."""
    wanted = set(job_ids)
    records = {job.id: job.record for job in (yield from find_rows(wanted))}
    if missing := wanted - records.keys():
        raise InvalidInput(f"depends_on names a job that does not exist: {min(missing)}.")
    return {
        job_id
        for job_id, record in records.items()
        if "success" not in (record.state, record.extra.former_state)
    }


def needs_of(queue: str, key: str) -> Operation[list[str]]:
    """The ids of the jobs that this one still waits for."""
    return [job_id for _, job_id in (yield from _links(queue, layout.NEEDS, [key]))]


def followers_of(queue: str, key: str) -> Operation[list[str]]:
    """The ids of the jobs that wait for this one."""
    return [job_id for _, job_id in (yield from _links(queue, layout.FOLLOWERS, [key]))]


def some_links(queue: str, code: str, key: str, limit: int) -> Operation[list[str]]:
    """The first of a job's needs or followers, however many it has."""
    request = {"code": code, "keys": [key], "skip": 0, "limit": limit}
    (found,) = yield from ask(ScriptCall(_LINKS, queue, request))
    return [each.decode() for each in found]


def longest_waiting(queue: str, limit: int) -> Operation[list[str]]:
    """The keys of jobs that wait for dependencies. Blocked ones stay, and so come first in time."""
    keys = yield from ask(ScriptCall(_LONGEST_WAITING, queue, {"limit": limit}))
    return [key.decode() for key in keys]


def handle_events(queue: str, events: Sequence[Event]) -> Operation[None]:
    """Act on the events of one queue."""
    waiting = [event.key for event in events if event.name == "waiting"]
    ends = {
        event.key: event.name
        for event in events
        if event.record.extra.followed and event.name not in ("waiting", "changed")
    }
    # A success stands, whatever becomes of the job afterwards.
    ends |= {
        event.key: "success" for event in events if event.key in ends and event.name == "success"
    }

    news: list[tuple[str, str, str]] = []  # (follower, needed job, that job's state)
    needs = yield from _links(queue, layout.NEEDS, waiting)
    for other, pairs in _by_queue((needed, names.job_id(queue, key)) for key, needed in needs):
        states = yield from ask(ScriptCall(_FOLLOW, other, {"pairs": pairs}))
        for (key, follower), state in zip(pairs, map(bytes.decode, states), strict=True):
            if state not in ("scheduled", "queued", "running"):
                news.append((follower, names.job_id(other, key), state))

    followers = yield from _links(queue, layout.FOLLOWERS, list(ends))
    news += [(follower, names.job_id(queue, key), ends[key]) for key, follower in followers]
    for other, batch in _by_queue((follower, about) for follower, *about in news):
        request = {"news": [(key, *about) for key, about in batch]}
        yield from ask(ScriptCall(_RESOLVE, other, request))

    # After a failure the followers stay, since a retry may yet succeed.
    done = [pair for pair in followers if ends[pair[0]] in ("success", "gone")]
    for first in range(0, len(done), _BATCH):
        yield from ask(ScriptCall(_UNFOLLOW, queue, {"pairs": done[first : first + _BATCH]}))


def _links(queue: str, code: str, keys: list[str]) -> Operation[list[tuple[str, str]]]:
    """(key, linked job's id) for all of the keys."""

    def read(keys: list[str], skip: int, limit: int) -> Operation[list[list[bytes]]]:
        request = {"code": code, "keys": keys, "skip": skip, "limit": limit}
        return ask(ScriptCall(_LINKS, queue, request))

    links = []
    for first in range(0, len(keys), _JOBS_PER_LOOK):
        some = keys[first : first + _JOBS_PER_LOOK]
        for key, found in zip(some, (yield from read(some, 0, _FIRST_LOOK)), strict=True):
            page, asked = found, _FIRST_LOOK
            while len(page) == asked:
                asked = 4 * _BATCH
                (page,) = yield from read([key], len(found), asked)
                found = found + page
            links += [(key, each.decode()) for each in found]
    return links


def _by_queue(items: Iterable[tuple[str, T]]) -> Iterator[tuple[str, list[tuple[str, T]]]]:
    """Turns (job id, anything) into batches of (key, anything) for one queue each."""
    located = ((names.split_id(job_id), value) for job_id, value in items)
    return batches_by_queue(((at[0], (at[1], value)) for at, value in located if at), _BATCH)
