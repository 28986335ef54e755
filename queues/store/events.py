"""Listening for what scripts publish. Messages can be missed, so listeners also poll."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NoReturn

import redis
import redis.asyncio

from queues.store import layout
from queues.store.client import Store
from queues.store.faults import CONNECTION_ERRORS

# Sent to a listener each time it has subscribed: anything may have happened before that.
CONNECTED = "connected"

_ERRORS = (*CONNECTION_ERRORS, redis.RedisError)
_PING_EVERY = 5.0
_RECONNECT_AFTER = 0.25
_PAUSE_UNSUBSCRIBED = 0.1


async def listen(
    store: Store, on_event: Callable[[str, str], None], *, channel_ending: str = ""
) -> NoReturn:
    """Call `on_event(event, queue)` until cancelled, reconnecting as needed."""
    channel = layout.events_channel(store.settings.prefix) + channel_ending
    while True:
        # In a Cluster, every node hears what any of them publishes.
        node = store.routes.default
        connection = store.async_sender(node).new_connection()
        try:
            await _subscribe(store, connection, channel)
            on_event(CONNECTED, "")
            await _relay(connection, on_event)
        except CONNECTION_ERRORS:
            store.routes.distrust(node)
        except redis.RedisError:
            await asyncio.sleep(_PING_EVERY)  # refused, most likely by an ACL
        finally:
            await connection.disconnect(nowait=True)
        await asyncio.sleep(_RECONNECT_AFTER)


async def _relay(
    connection: redis.asyncio.Connection, on_event: Callable[[str, str], None]
) -> None:
    """Returns when a ping goes unanswered, which is all that a silently dead link shows."""
    pinged = False
    while True:
        message = await connection.read_response(timeout=_PING_EVERY)
        if message is None:
            if pinged:
                return
            await connection.send_command("PING", check_health=False)
        elif message[0] == b"message":
            event, _, queue = message[2].decode(errors="replace").partition(" ")
            on_event(event, queue)
        pinged = message is None


async def _subscribe(store: Store, connection: redis.asyncio.Connection, channel: str) -> None:
    async with asyncio.timeout(store.settings.store_timeout):
        await connection.connect()  # type: ignore[no-untyped-call]
        await connection.send_command("SUBSCRIBE", channel, check_health=False)
        await connection.read_response()


@contextlib.contextmanager
def watch_job(store: Store, key: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that sleeps that many seconds, or until the awaited job ends.

    If the subscription fails, it only sleeps: the caller's next look finds out what is wrong.
    """
    connection = store.sender(store.routes.default).new_connection()
    is_subscribed = False

    def pause(seconds: float) -> None:
        nonlocal is_subscribed
        if not is_subscribed:
            time.sleep(min(seconds, _PAUSE_UNSUBSCRIBED))
            return
        try:
            if connection.can_read(seconds):
                connection.read_response()
        except _ERRORS:
            is_subscribed = False

    try:
        with contextlib.suppress(*_ERRORS):
            connection.connect()  # type: ignore[no-untyped-call]
            connection.send_command("SUBSCRIBE", _job_channel(store, key))  # type: ignore[no-untyped-call]
            is_subscribed = bool(connection.read_response())
        yield pause
    finally:
        connection.disconnect()  # type: ignore[no-untyped-call]


@contextlib.asynccontextmanager
async def awatch_job(store: Store, key: str) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    connection = store.async_sender(store.routes.default).new_connection()
    is_subscribed = False

    async def pause(seconds: float) -> None:
        nonlocal is_subscribed
        if not is_subscribed:
            await asyncio.sleep(min(seconds, _PAUSE_UNSUBSCRIBED))
            return
        try:
            await connection.read_response(timeout=seconds)
        except _ERRORS:
            is_subscribed = False

    try:
        with contextlib.suppress(*_ERRORS):
            await _subscribe(store, connection, _job_channel(store, key))
            is_subscribed = True
        yield pause
    finally:
        await connection.disconnect(nowait=True)


def _job_channel(store: Store, key: str) -> str:
    return f"{layout.events_channel(store.settings.prefix)}:{key}"
