"""A runner's running attempts that have a timeout or were told to stop."""

import threading
import time

from queues.worker.attempts import Attempt, StopReason
from queues.worker.board import Board
from queues.worker.options import STOP_GRACE

# The runner itself kills a solo process. The supervisor steps in only if it does not.
_SOLO_SLACK = 3 * STOP_GRACE


class Deadlines:
    def __init__(self, board: Board | None) -> None:
        """Without a board, someone else enforces the timeouts."""
        self._board = board
        self._free = list(range(board.slots if board else 0))
        self._watched: dict[Attempt, tuple[float, int | None]] = {}
        self._lock = threading.Lock()

    def start(self, attempt: Attempt) -> None:
        """From the thread that is about to run an attempt which has a timeout."""
        if self._board:
            self._watch(attempt, time.monotonic() + (attempt.timeout or 0), is_timeout=True)

    def stop(self, attempt: Attempt, reason: StopReason) -> None:
        if not attempt.stop_reason:
            attempt.stop(reason)
            self._watch(attempt, attempt.stopped_at, is_timeout=reason == "timeout")

    def end(self, attempt: Attempt) -> None:
        """After `attempt.has_ended` is set, if the attempt has a timeout or a stop reason."""
        with self._lock:
            _, slot = self._watched.pop(attempt, (0, None))
            if self._board and slot is not None:
                self._board.clear(slot)
                self._free.append(slot)

    def enforce(self, now: float) -> int:
        """Stop what is past its deadline. Returns how many attempts have used up their grace."""
        with self._lock:
            passed = [attempt for attempt, (at, _) in self._watched.items() if at <= now]
        for attempt in passed:
            attempt.stop("timeout")
        return sum(not each.isolated and now - each.stopped_at > STOP_GRACE for each in passed)

    def _watch(self, attempt: Attempt, deadline: float, is_timeout: bool) -> None:
        with self._lock:
            if attempt.has_ended or (is_timeout and attempt in self._watched):
                return
            _, slot = self._watched.get(attempt, (0, None))
            # Only attempts that have not started can find no slot, and those end at once.
            if slot is None and self._free:
                slot = self._free.pop()
            self._watched[attempt] = (deadline, slot)
            if self._board and slot is not None:
                slack = _SOLO_SLACK if attempt.isolated else 0
                self._board.post(slot, attempt.key, deadline + slack, is_timeout)
