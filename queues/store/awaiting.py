"""Sleeping until a job ends. The caller looks at the job, pauses, and looks again.

The first pause only subscribes, so a job that has ended already costs no subscription. If that
fails, a pause is a short sleep: the caller's next look finds out what is wrong.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import redis

from queues.store import layout
from queues.store.client import Store
from queues.store.events import Listener, nap
from queues.store.faults import CONNECTION_ERRORS

_ERRORS = (*CONNECTION_ERRORS, redis.RedisError)
_PAUSE_UNSUBSCRIBED = 0.1


@contextlib.contextmanager
def watch_job(store: Store, key: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that sleeps at most that many seconds."""
    sender = store.sender(store.routes.default)
    connection: redis.Connection | None = None

    def pause(seconds: float) -> None:
        nonlocal connection
        try:
            if connection is None:
                connection = sender.borrow()
                connection.connect()  # type: ignore[no-untyped-call]
                connection.send_command("SUBSCRIBE", _channel(store, key))  # type: ignore[no-untyped-call]
                connection.read_response()
            elif not connection.is_connected:
                time.sleep(min(seconds, _PAUSE_UNSUBSCRIBED))
            elif connection.can_read(seconds):
                connection.read_response()
        except _ERRORS:
            _close(connection)

    try:
        yield pause
        if connection and connection.is_connected and _unsubscribe(connection):
            sender.give_back(connection)
            connection = None
    finally:
        _close(connection)


def _unsubscribe(connection: redis.Connection) -> bool:
    """Whether the connection is fit for other calls again."""
    try:
        connection.send_command("UNSUBSCRIBE")  # type: ignore[no-untyped-call]
        while connection.read_response()[0] != b"unsubscribe":
            pass
    except _ERRORS:
        return False
    return True


def _close(connection: redis.Connection | None) -> None:
    if connection:
        connection.disconnect()  # type: ignore[no-untyped-call]


class _Waiters:
    """The coroutines of one loop that wait for jobs of one store. They share a connection."""

    def __init__(self, store: Store) -> None:
        self._key = (store, asyncio.get_running_loop())
        self._alarms: dict[str, set[asyncio.Event]] = {}
        self.listener = Listener(store, self._ring)
        self._listening = asyncio.create_task(self.listener.run())

    async def join(self, channel: str, alarm: asyncio.Event) -> None:
        self._alarms.setdefault(channel, set()).add(alarm)
        await self.listener.add(channel)

    async def leave(self, channel: str, alarm: asyncio.Event) -> None:
        self._alarms[channel].remove(alarm)
        if self._alarms[channel]:
            return
        del self._alarms[channel]
        if self._alarms:
            await self.listener.remove(channel)
        else:
            del _waiters[self._key]
            self._listening.cancel()
            await asyncio.wait([self._listening])

    def _ring(self, channel: str, _: str) -> None:
        for alarm in self._alarms.get(channel, ()):
            alarm.set()


_waiters: dict[tuple[Store, asyncio.AbstractEventLoop], _Waiters] = {}


@contextlib.asynccontextmanager
async def awatch_job(store: Store, key: str) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    channel, alarm = _channel(store, key), asyncio.Event()
    waiters: _Waiters | None = None

    async def pause(seconds: float) -> None:
        nonlocal waiters
        if waiters is None:
            place = (store, asyncio.get_running_loop())
            waiters = _waiters[place] = _waiters.get(place) or _Waiters(store)
            await waiters.join(channel, alarm)
        if not waiters.listener.is_connected:
            seconds = min(seconds, _PAUSE_UNSUBSCRIBED)
        await nap(alarm, seconds)

    try:
        yield pause
    finally:
        if waiters:
            await waiters.leave(channel, alarm)


def _channel(store: Store, key: str) -> str:
    return f"{layout.events_channel(store.settings.prefix)}:{key}"
