"""Listening for what scripts publish. Messages can be missed, so listeners also poll."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NoReturn

import redis
import redis.asyncio

from queues.store import layout
from queues.store.client import Store
from queues.store.faults import CONNECTION_ERRORS

# Sent to a listener each time it has subscribed: anything may have happened before that.
CONNECTED = "connected"

_PING_EVERY = 5.0
_RECONNECT_AFTER = 0.25


async def listen(
    store: Store, on_event: Callable[[str, str], None], *, channel_ending: str = ""
) -> NoReturn:
    """Call `on_event(event, queue)` until cancelled."""

    def on_message(_: str, message: str) -> None:
        event, _, queue = message.partition(" ")
        on_event(event, queue)

    listener = Listener(store, on_message)
    await listener.add(layout.events_channel(store.settings.prefix) + channel_ending)
    await listener.run()


async def nap(alarm: asyncio.Event, seconds: float) -> None:
    """Sleep that long, or until the alarm is set, and clear it."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await alarm.wait()
    alarm.clear()


class Listener:
    """Calls `on_message(channel, message)` for any number of channels, over one connection."""

    def __init__(self, store: Store, on_message: Callable[[str, str], None]) -> None:
        self._store, self._on_message = store, on_message
        self._channels: set[str] = set()
        self._connection: redis.asyncio.Connection | None = None

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    async def add(self, channel: str) -> None:
        self._channels.add(channel)
        await self._send("SUBSCRIBE", channel)

    async def remove(self, channel: str) -> None:
        self._channels.discard(channel)
        await self._send("UNSUBSCRIBE", channel)

    async def run(self) -> NoReturn:
        """Until cancelled, reconnecting as needed."""
        while True:
            # In a Cluster, every node hears what any of them publishes.
            node, pause = self._store.routes.default, _RECONNECT_AFTER
            connection = self._store.async_sender(node).new_connection()
            try:
                async with asyncio.timeout(self._store.settings.store_timeout):
                    await connection.connect()  # type: ignore[no-untyped-call]
                self._connection = connection
                await self._send("SUBSCRIBE", *self._channels)
                await self._relay(connection)
            except CONNECTION_ERRORS:
                self._store.routes.distrust(node)
            except redis.RedisError:
                pause = _PING_EVERY  # refused, most likely by an ACL
            finally:
                self._connection = None
                await connection.disconnect(nowait=True)
            await asyncio.sleep(pause)

    async def _send(self, *command: str) -> None:
        # A send that fails closes the connection, and `run` then subscribes anew.
        if self._connection and self._connection.is_connected:
            with contextlib.suppress(*CONNECTION_ERRORS):
                await self._connection.send_command(*command, check_health=False)

    async def _relay(self, connection: redis.asyncio.Connection) -> NoReturn:
        """Raises TimeoutError if pings go unanswered, which is all that a dead link may show."""
        loop = asyncio.get_running_loop()
        # Not a timeout on each read: that would stand between a job's arrival and its start.
        async with asyncio.timeout(2 * _PING_EVERY) as deadline:
            pinging = asyncio.create_task(self._ping())
            try:
                while True:
                    kind, *message = await connection.read_response()
                    if kind == b"message":
                        self._on_message(message[0].decode(), message[1].decode(errors="replace"))
                        continue
                    deadline.reschedule(loop.time() + 2 * _PING_EVERY)
                    if kind == b"subscribe":
                        self._on_message(message[0].decode(), CONNECTED)
            finally:
                pinging.cancel()

    async def _ping(self) -> NoReturn:
        while True:
            await asyncio.sleep(_PING_EVERY)
            await self._send("PING")
