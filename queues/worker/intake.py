"""How many jobs a runner takes on."""

from collections import deque
from typing import Protocol

from queues.store.working import BATCH
from queues.worker.attempts import Attempt


class Lane(Protocol):
    size: int

    @property
    def waiting(self) -> int: ...
    def submit(self, attempt: Attempt, /) -> None: ...
    def take_waiting(self) -> list[Attempt]: ...


class Intake:
    """How many jobs a lane should be given.

    That is its free slots, and as many more as it has just finished within the horizon: those
    will start within about that time too. With slow jobs it is the free slots alone.
    """

    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.held = 0
        self._submitted = 0
        self._finishes: deque[tuple[float, int]] = deque()
        self._recently_finished = 0
        self._batches: deque[tuple[int, float]] = deque()  # (`_submitted` after it, when)

    @property
    def busy(self) -> int:
        return min(self.held, self.lane.size)

    @property
    def free(self) -> int:
        return max(self.lane.size - self.held, 0)

    def add(self, count: int, now: float) -> None:
        if count:
            self.held += count
            self._submitted += count
            self._batches.append((self._submitted, now))

    def finish(self, count: int, now: float) -> None:
        if count:
            self.held -= count
            self._recently_finished += count
            self._finishes.append((now, count))

    def room(self, now: float, horizon: float) -> int:
        if not horizon:
            return self.free
        while self._finishes and self._finishes[0][0] < now - horizon:
            self._recently_finished -= self._finishes.popleft()[1]
        wanted = self.lane.size + min(self._recently_finished, 2 * BATCH)
        room = wanted - self.held
        # In halves, so that one half runs while the store hands out the other.
        return max(min(room, max(wanted // 2, self.lane.size), BATCH), 0)

    def take_stale(self, now: float, patience: float) -> list[Attempt]:
        """All that wait, if one has waited too long: another worker may be idle."""
        started = self._submitted - self.lane.waiting
        while self._batches and self._batches[0][0] <= started:
            self._batches.popleft()
        if not self._batches or now - self._batches[0][1] < patience:
            return []
        # A free slot means that they wait only for the GIL, and are about to start.
        if patience and self.held - self.lane.waiting < self.lane.size:
            return []
        taken = self.lane.take_waiting()
        self.held -= len(taken)
        self._finishes.clear()
        self._recently_finished = 0
        return taken
