"""Watches. The store publishes which resources changed, and a watch reads on in their history.

So nothing is lost with a message, and a slow reader has no backlog here, only a position.
"""

import asyncio
import itertools
import threading
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from queues.oada.server.catching_up import catch_up
from queues.oada.server.hiding import Viewer
from queues.oada.server.messages import Refused
from queues.oada.server.resources import Resources, change_text, checked
from queues.store import Store, events
from queues.store.resources import questions
from queues.store.resources.asking import Answer
from queues.store.resources.scripts import CHANNEL_ENDING

_CHANGES_AT_ONCE = 500
_WATCHES_AT_ONCE = 100
_AFTER_ERROR = 0.25

_of_thread = threading.local()


@dataclass(eq=False, slots=True)
class Watch:
    watcher: "Watcher"
    viewer: Viewer
    key: str
    born: int
    rev: int  # the last one that it was given
    name: str = ""
    leftover: str = ""
    is_over: bool = False


class Hub:
    """One subscription for all the watches of an event loop, for as long as there are any."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._by_birth: dict[str, set[Watch]] = {}
        self._listener: asyncio.Task[None] | None = None

    def add(self, watch: Watch) -> None:
        self._by_birth.setdefault(str(watch.born), set()).add(watch)
        if self._listener is None:
            self._listener = asyncio.create_task(
                events.listen(self.resources.store, self._on_event, channel_ending=CHANNEL_ENDING)
            )

    def remove(self, watch: Watch) -> None:
        watches = self._by_birth.get(str(watch.born), set())
        watches.discard(watch)
        if not watches:
            self._by_birth.pop(str(watch.born), None)
        if not self._by_birth and self._listener:
            self._listener.cancel()
            self._listener = None

    def _on_event(self, event: str, births: str) -> None:
        for born in self._by_birth if event == events.CONNECTED else births.split():
            for watch in self._by_birth.get(born, ()):
                watch.watcher.wake(watch)


def hub_of(store: Store) -> Hub:
    """All on the running loop share it, and so one subscription and their round trips."""
    wanted = (asyncio.get_running_loop(), store)
    if getattr(_of_thread, "made_for", None) != wanted:
        _of_thread.made_for, _of_thread.hub = wanted, Hub(Resources(store))
    hub: Hub = _of_thread.hub
    return hub


class Watcher:
    """The watches of one reader."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._resources = hub, hub.resources
        self._behind: dict[Watch, None] = {}
        self._woken = asyncio.Event()

    def start(self, watch: Watch) -> None:
        if not watch.is_over:
            self._hub.add(watch)
            self.wake(watch)

    def end(self, watch: Watch) -> None:
        watch.is_over = True
        self._hub.remove(watch)
        self._behind.pop(watch, None)

    def wake(self, watch: Watch) -> None:
        if not watch.is_over:
            self._behind[watch] = None
            self._woken.set()

    async def news(self) -> AsyncGenerator[tuple[Watch, list[str] | Refused], None]:
        """Change arrays as JSON, or why a watch was ended. While the store is down, it waits."""
        while True:
            if not self._behind:
                self._woken.clear()
                await self._woken.wait()
            watches = list(itertools.islice(self._behind, _WATCHES_AT_ONCE))
            asked = []
            for each in watches:
                del self._behind[each]
                rights = each.viewer.rights
                asked.append(
                    questions.changes(rights, each.key, each.born, each.rev, _CHANGES_AT_ONCE)
                )
            is_down = False
            for watch, answer in zip(watches, await self._resources.ask(asked), strict=True):
                try:
                    if not watch.is_over and (changes := await self._advance(watch, answer)):
                        yield watch, changes
                except Refused as refusal:
                    if refusal.status == 503:
                        is_down = True
                        self.wake(watch)
                    else:
                        self.end(watch)
                        yield watch, refusal
            if is_down:
                await asyncio.sleep(_AFTER_ERROR)

    async def _advance(self, watch: Watch, answer: Answer) -> list[str]:
        _, current, revs, kept = checked(answer, watch.viewer)
        if revs and revs[0] == watch.rev + 1:
            watch.rev, changes = revs[-1], [change_text(each, watch.viewer) for each in kept]
        elif not current:
            self.end(watch)
            return [change_text(["", watch.key, "delete", "", "null"], Viewer())]
        elif current == watch.rev:
            return []
        else:
            watch.rev, changes = await catch_up(
                self._resources, watch.viewer, watch.key, watch.born, watch.rev
            )
        if watch.rev != current:
            self.wake(watch)
        return changes
