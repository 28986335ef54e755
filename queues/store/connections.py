"""Sending packed commands over redis-py's connections.

Going around its client saves most of the time that a call takes, and keeps it from repeating a
command unasked. Both senders give a reply, or the error that Redis answered, for each command.
"""

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator, Iterable
from typing import Any

import redis
import redis.asyncio
from redis.exceptions import ResponseError

from queues.core.errors import ConfigurationError

_CONNECTIONS_PER_LOOP = 32


def connection_pool(library: Any, url: str, **options: Any) -> Any:
    """`library` is `redis` or `redis.asyncio`."""
    try:
        return library.ConnectionPool.from_url(url, protocol=2, driver_info=None, **options)
    except ValueError as error:
        raise ConfigurationError(f"The REDIS_URL setting is wrong: {error}") from None


class Sender:
    """For any number of threads, each of which borrows a connection for one round trip."""

    def __init__(self, url: str, timeout: float) -> None:
        self._pool = connection_pool(
            redis, url, socket_timeout=timeout, socket_connect_timeout=timeout
        )
        self._idle: list[redis.Connection] = []
        _senders.add(self)

    def connect(self) -> redis.Connection:
        """A new connection, which opens on first use."""
        return self._pool.connection_class(**self._pool.connection_kwargs)  # type: ignore[no-any-return]

    def send(self, packets: Iterable[bytes], count: int) -> list[Any]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.connect()
        try:
            connection.send_packed_command(packets, check_health=False)  # type: ignore[no-untyped-call]
            replies = []
            for _ in range(count):
                try:
                    replies.append(connection.read_response())
                except ResponseError as error:
                    replies.append(error)
        except BaseException:
            connection.disconnect()  # type: ignore[no-untyped-call]
            raise
        self._idle.append(connection)
        return replies

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.disconnect()  # type: ignore[no-untyped-call]


_senders: weakref.WeakSet[Sender] = weakref.WeakSet()


def _forget_parents_connections() -> None:
    for sender in _senders:
        sender.close()


os.register_at_fork(after_in_child=_forget_parents_connections)


class AsyncSender:
    """For the tasks of one event loop."""

    def __init__(self, url: str, timeout: float) -> None:
        # One timeout around a round trip is much cheaper than redis-py's own on every step.
        self._pool = connection_pool(
            redis.asyncio, url, socket_timeout=None, socket_connect_timeout=timeout
        )
        self._timeout = timeout
        self._idle: list[redis.asyncio.Connection] = []
        self._turns = asyncio.Semaphore(_CONNECTIONS_PER_LOOP)
        self._closer: AsyncGenerator[None, None] | None = None

    def connect(self) -> redis.asyncio.Connection:
        return self._pool.connection_class(**self._pool.connection_kwargs)  # type: ignore[no-any-return]

    async def send(self, packets: Iterable[bytes], count: int) -> list[Any]:
        if self._closer is None:
            self._closer = self._close_with_loop()
            await anext(self._closer)
        async with self._turns:
            connection = self._idle.pop() if self._idle else self.connect()
            try:
                replies = await self._round_trip(connection, packets, count)
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
            self._idle.append(connection)
            return replies

    async def _round_trip(
        self, connection: redis.asyncio.Connection, packets: Iterable[bytes], count: int
    ) -> list[Any]:
        replies: list[Any] = []
        async with asyncio.timeout(self._timeout) as deadline:
            await connection.send_packed_command(packets, check_health=False)
            for number in range(count):
                if number:
                    deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)
                try:
                    replies.append(await connection.read_response())
                except ResponseError as error:
                    replies.append(error)
        return replies

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            await connection.disconnect(nowait=True)

    async def _close_with_loop(self) -> AsyncGenerator[None, None]:
        """A loop that ends closes its open generators, and offers no other hook."""
        try:
            yield
        finally:
            await self.close()
