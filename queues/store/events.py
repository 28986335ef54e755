"""Listening for what scripts publish. Messages can be missed, so listeners also poll."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NoReturn

import redis
import redis.asyncio

from queues.core.errors import StoreError
from queues.store import layout
from queues.store.client import CONNECTION_ERRORS, Store

# Sent to a listener each time it has subscribed: anything may have happened before that.
CONNECTED = "connected"

_ERRORS = (*CONNECTION_ERRORS, redis.RedisError)
_PING_EVERY = 5.0
_RECONNECT_AFTER = 0.25


async def listen(
    store: Store, on_event: Callable[[str, str], None], *, for_duties: bool = False
) -> NoReturn:
    """Call `on_event(event, queue)` until cancelled, reconnecting as needed."""
    channel = layout.events_channel(store.settings.prefix) + (layout.DUTIES if for_duties else "")
    while True:
        with contextlib.suppress(*_ERRORS):
            async with _subscribed(store, channel) as connection:
                on_event(CONNECTED, "")
                await _relay(connection, on_event)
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


@contextlib.asynccontextmanager
async def _subscribed(store: Store, channel: str) -> AsyncIterator[redis.asyncio.Connection]:
    connection = store.async_sender.connect()
    try:
        async with asyncio.timeout(store.settings.store_timeout):
            await connection.send_command("SUBSCRIBE", channel, check_health=False)
            await connection.read_response()
        yield connection
    finally:
        await connection.disconnect(nowait=True)


@contextlib.contextmanager
def watch_job(store: Store, key: str) -> Iterator[Callable[[float], object]]:
    """Gives a function that sleeps that many seconds, or until the awaited job ends."""
    connection = store.sender.connect()
    try:
        connection.send_command("SUBSCRIBE", _job_channel(store, key))  # type: ignore[no-untyped-call]
        connection.read_response()
        yield lambda seconds: connection.can_read(seconds) and connection.read_response()
    except StoreError:
        raise
    except _ERRORS as error:
        raise store.translate(error) from None
    finally:
        connection.disconnect()  # type: ignore[no-untyped-call]


@contextlib.asynccontextmanager
async def awatch_job(store: Store, key: str) -> AsyncIterator[Callable[[float], Awaitable[object]]]:
    try:
        async with _subscribed(store, _job_channel(store, key)) as connection:
            yield lambda seconds: connection.read_response(timeout=seconds)
    except StoreError:
        raise
    except _ERRORS as error:
        raise store.translate(error) from None


def _job_channel(store: Store, key: str) -> str:
    return f"{layout.events_channel(store.settings.prefix)}:{key}"
