"""Claims that wait for jobs. All of a process's share one subscription to the store's events.

They stand in a line for each queue, and only the first is woken: a hundred idle workers do not
all ask for one job. When the first leaves, the next is woken to look for more.
"""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence

from queues.duties.alarms import Alarm
from queues.store import Store, events


class Lines:
    """With a thread of its own, since under WSGI each request has its own event loop."""

    def __init__(self, store: Store) -> None:
        self._lines: dict[str, dict[Alarm, asyncio.AbstractEventLoop]] = {}
        self._lock = threading.Lock()
        listen = functools.partial(asyncio.run, events.listen(store, self._on_event))
        threading.Thread(target=listen, name="claims", daemon=True).start()

    @contextlib.contextmanager
    def join(self, queues: Sequence[str]) -> Iterator[Alarm]:
        alarm = Alarm()
        with self._lock:
            for queue in queues:
                self._lines.setdefault(queue, {})[alarm] = asyncio.get_running_loop()
        try:
            yield alarm
        finally:
            with self._lock:
                for queue in queues:
                    self._leave(queue, alarm)

    def _leave(self, queue: str, alarm: Alarm) -> None:
        line = self._lines[queue]
        was_first = next(iter(line)) is alarm
        del line[alarm]
        if not line:
            del self._lines[queue]
        elif was_first:
            self._wake(queue)

    def _on_event(self, event: str, queue: str) -> None:
        with self._lock:
            if event == events.CONNECTED:
                for each in self._lines:
                    self._wake(each)
            elif event == "wake" and queue in self._lines:
                self._wake(queue)

    def _wake(self, queue: str) -> None:
        alarm, loop = next(iter(self._lines[queue].items()))
        loop.call_soon_threadsafe(alarm.ring, queue)


lines_of = functools.cache(Lines)
