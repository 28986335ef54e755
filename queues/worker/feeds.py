"""A runner's view of each queue that it serves, and how it shares its room among them."""

import asyncio
import heapq
import math
from collections.abc import Callable

from queues.core import limits
from queues.core.outcomes import Outcome, Report
from queues.store.working import BATCH, Exchange
from queues.worker.attempts import THREADS, Attempt

_EXCHANGE_BYTES = 4 * limits.MIB
# Each queue costs a call, so with very many a round serves a few well and the next serves others.
_QUEUES_PER_ROUND = 8


class Feed:
    def __init__(self, queue: str) -> None:
        self.queue = queue
        # These three are as of the last call.
        self.has_more = False
        self.is_limited = False
        self.is_held_back = False
        # Since the last call: a job has come or is due, or a lease has ended.
        self.needs_look = True
        # What the store has down for this runner may differ from `held`.
        self.needs_check = False
        self.ever_doubted = False
        self.held: dict[str, Attempt] = {}
        self.unsent: list[Report | Outcome] = []  # in order, so a job's log precedes its end
        self.last_turn = 0
        self.lane = THREADS  # the one that its next job is thought to need
        # Until then, it is taken as known that no room in the other lane would help.
        self.blocked_until = 0.0
        self.resting_until = 0.0  # after an error
        self.timer: asyncio.TimerHandle | None = None
        self.timer_at = math.inf

    @property
    def is_settled(self) -> bool:
        return not (self.has_more or self.needs_look or self.needs_check or self.unsent)

    def load(self, request: Exchange) -> int:
        """Put as much of `unsent` into the request as one call should take. Returns how many."""
        reports: list[Report] = []
        outcomes: list[Outcome] = []
        size = 0
        for entry in self.unsent[:BATCH]:
            if isinstance(entry, Outcome):
                outcomes.append(entry)
                size += len(entry.body)
            else:
                reports.append(entry)
                size += len(entry.updates)
            if size > _EXCHANGE_BYTES:
                break
        request.reports, request.outcomes = reports, outcomes
        return len(reports) + len(outcomes)


def share_out(feeds: list[Feed], rooms: tuple[int, int], now: float) -> dict[Feed, list[int]]:
    """Split the room on THREADS and on the LOOP among the queues that may have jobs.

    Those with the fewest jobs here come first, so one queue's slow jobs cannot crowd out another.
    """
    shares: dict[Feed, list[int]] = {}
    for lane, room in enumerate(rooms):
        in_turn = feeds
        if len(feeds) > 1:
            in_turn = heapq.nsmallest(min(room, _QUEUES_PER_ROUND), feeds, _place_in_line(lane))
        for position, feed in enumerate(in_turn):
            if share := math.ceil(room / (len(in_turn) - position)):
                shares.setdefault(feed, [0, 0])[lane] = share
                room -= share
    return {
        feed: share
        for feed, share in shares.items()
        if share[feed.lane] or now >= feed.blocked_until
    }


def _place_in_line(lane: int) -> Callable[[Feed], tuple[bool, int, int]]:
    return lambda feed: (feed.lane != lane, len(feed.held), feed.last_turn)
