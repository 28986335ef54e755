"""Staying awake for a reply that is about to come.

A store on the same machine answers within some 30 microseconds. To fall asleep meanwhile and be
woken takes a thread about as long again, so it first watches the socket for a moment.
"""

import math
import select
from socket import socket
from time import perf_counter

_WATCH_FOR = 100e-6
_MOST_SKIPPED = 1023


class Lookout:
    """Each watch in vain doubles the replies that are then slept for.

    So with a store that is far, busy or on this thread's core, it costs next to nothing.
    """

    def __init__(self) -> None:
        # eventlet takes `poll` away.
        self._to_skip = 0 if hasattr(select, "poll") else math.inf
        self._skipped_last = 0

    def watch(self, connection: socket) -> None:
        if self._to_skip > 0:
            self._to_skip -= 1
            return
        end = perf_counter() + _WATCH_FOR
        poller = select.poll()
        poller.register(connection, select.POLLIN)
        while not poller.poll(0) and perf_counter() < end:
            pass
        if perf_counter() < end:
            self._skipped_last //= 2
        else:
            self._to_skip = self._skipped_last = min(2 * self._skipped_last + 1, _MOST_SKIPPED)
