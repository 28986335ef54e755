"""Consuming the queues' feeds for one subscriber."""

import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import NoReturn

from queues.duties.alarms import Alarm
from queues.duties.trouble import carrying_on
from queues.store import Store, feed, registry
from queues.store.calls import each_of

_POLL_EVERY = 5.0

# Gets one queue's events, in order. If it raises or its process dies, they come again.
Handler = Callable[[str, list[feed.Event]], Awaitable[object]]


class FeedConsumer:
    def __init__(self, store: Store, subscriber: str, handle: Handler) -> None:
        """`handle` has the LEASE setting's time before another process may get the same events."""
        self._store, self._subscriber, self._handle = store, subscriber, handle
        self._holder = secrets.token_hex(8)

    async def keep(self, alarm: Alarm) -> NoReturn:
        """`alarm` is one for the event `feed`."""
        poll_at = 0.0
        while True:
            queues = await alarm.wait(max(poll_at - time.monotonic(), 0))
            with carrying_on(f"Reading the feed for {self._subscriber}"):
                if "" in queues or time.monotonic() >= poll_at:
                    poll_at = time.monotonic() + _POLL_EVERY
                    await self.catch_up()
                else:
                    await self.catch_up(queues)

    async def catch_up(self, queues: Iterable[str] | None = None) -> bool:
        """Deal with all that is waiting. Returns False if another process is at some of it."""
        names = await self._store.arun(registry.queue_names()) if queues is None else queues
        seen: dict[str, str | None] = dict.fromkeys(names)
        complete, lease = True, self._store.settings.lease
        while seen:
            calls = (feed.consume(q, self._subscriber, self._holder, lease, seen[q]) for q in seen)
            replies = dict(zip(seen, await self._store.arun(each_of(calls)), strict=True))
            seen = {}
            for queue, reply in replies.items():
                with carrying_on(f"Handling the feed of {queue} for {self._subscriber}"):
                    if isinstance(reply, Exception):
                        raise reply
                    complete &= reply is not None
                    if reply and reply.events:
                        await self._handle(queue, reply.events)
                        seen[queue] = reply.cursor
        return complete
