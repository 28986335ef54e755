"""Waking duties when the store publishes something that concerns them."""

import asyncio
from collections import defaultdict
from typing import NoReturn

from queues.store import Store, events, layout


class Alarm:
    def __init__(self) -> None:
        self._rang = asyncio.Event()
        self._queues: set[str] = set()

    def ring(self, queue: str) -> None:
        self._queues.add(queue)
        self._rang.set()

    async def wait(self, seconds: float) -> set[str]:
        """The queues that it rang for. An empty name means that messages may have been missed."""
        await events.nap(self._rang, seconds)
        queues, self._queues = self._queues, set()
        return queues


class Alarms:
    """All of a process's duties share one subscription."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_event: dict[str, list[Alarm]] = defaultdict(list)

    def for_event(self, event: str) -> Alarm:
        alarm = Alarm()
        self._by_event[event].append(alarm)
        self._by_event[events.CONNECTED].append(alarm)
        return alarm

    async def listen(self) -> NoReturn:
        await events.listen(self._store, self._ring, channel_ending=layout.DUTIES)

    def _ring(self, event: str, queue: str) -> None:
        for alarm in self._by_event.get(event, ()):
            alarm.ring(queue)
