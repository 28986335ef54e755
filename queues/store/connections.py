"""Sending packed commands over redis-py's connections.

Going around its client saves most of the time that a call takes, and keeps it from repeating a
command unasked. Both senders give a reply or an error for each command. After an error that
may be the connection's, they drop all that they have, so that the next try gets a fresh one.
"""

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator, Iterable
from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.exceptions import ResponseError

from queues.core.errors import ConfigurationError
from queues.store.address import Address
from queues.store.faults import CONNECTION_ERRORS, is_not_now
from queues.store.lookout import Lookout

_CONNECTIONS_PER_LOOP = 32
_SENTINEL_PORT = 26379


def _connection_pool(library: Any, address: Address, node: str, **options: Any) -> Any:
    """`library` is `redis` or `redis.asyncio`."""
    try:
        given = library.connection.parse_url(address.url_of(node))
        sentinels = [urlsplit(f"//{each}") for each in address.sentinels]
        hosts = [(each.hostname, each.port or _SENTINEL_PORT) for each in sentinels]
    except ValueError as error:
        raise ConfigurationError(f"The REDIS_URL setting is wrong: {error}") from None
    options = {**given, **options, "protocol": 2, "driver_info": None}
    if not address.service:
        return library.ConnectionPool(**options)
    uses_tls = bool(options.pop("connection_class", None))
    for name in ("host", "port"):
        options.pop(name, None)
    of_sentinels = {
        **{name: value for name, value in options.items() if name.startswith("ssl_")},
        **{name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")},
        # A sentinel that is down must leave time to ask the others.
        **dict.fromkeys(
            ("socket_timeout", "socket_connect_timeout"),
            options["socket_connect_timeout"] / (len(hosts) + 1),
        ),
    }
    manager = library.Sentinel(
        hosts, sentinel_kwargs={**of_sentinels, "ssl": uses_tls, "protocol": 2, "retry": None}
    )
    return library.SentinelConnectionPool(address.service, manager, ssl=uses_tls, **options)


class Sender:
    """For any number of threads, each of which borrows a connection for one round trip."""

    def __init__(self, address: Address, node: str, timeout: float) -> None:
        self._pool = _connection_pool(
            redis, address, node, socket_timeout=timeout, socket_connect_timeout=timeout
        )
        self._idle: list[redis.Connection] = []
        self._lookout = Lookout()
        _senders.add(self)

    def borrow(self) -> redis.Connection:
        """If it is not connected, use its own `connect`: only that asks the sentinels."""
        try:
            return self._idle.pop()
        except IndexError:
            return self._pool.connection_class(**self._pool.connection_kwargs)  # type: ignore[no-any-return]

    def give_back(self, connection: redis.Connection) -> None:
        self._idle.append(connection)

    def send(self, packets: Iterable[bytes], count: int) -> list[Any]:
        connection = self.borrow()
        replies: list[Any] = []
        is_sound = True
        try:
            if not connection.is_connected:
                connection.connect()  # type: ignore[no-untyped-call]
            connection.send_packed_command(packets, check_health=False)  # type: ignore[no-untyped-call]
            if count == 1:
                self._lookout.watch(connection._sock)  # type: ignore[arg-type]
            for _ in range(count):
                try:
                    replies.append(connection.read_response())
                except ResponseError as error:
                    replies.append(error)
                    is_sound &= not is_not_now(error)
        except CONNECTION_ERRORS as error:
            replies, is_sound = replies + [error] * (count - len(replies)), False
        except BaseException:
            connection.disconnect()  # type: ignore[no-untyped-call]
            raise
        if is_sound:
            self._idle.append(connection)
        else:
            self._drop(connection)
        return replies

    def close(self) -> None:
        self._drop()

    def _drop(self, *others: redis.Connection) -> None:
        idle, self._idle = self._idle, []
        for connection in (*others, *idle):
            connection.disconnect()  # type: ignore[no-untyped-call]


_senders: weakref.WeakSet[Sender] = weakref.WeakSet()


def _forget_parents_connections() -> None:
    for sender in _senders:
        sender.close()


os.register_at_fork(after_in_child=_forget_parents_connections)


class AsyncSender:
    """For the tasks of one event loop."""

    def __init__(self, address: Address, node: str, timeout: float) -> None:
        # One timeout around a round trip is much cheaper than redis-py's own on every step.
        self._pool = _connection_pool(
            redis.asyncio, address, node, socket_timeout=None, socket_connect_timeout=timeout
        )
        self._timeout = timeout
        self._idle: list[redis.asyncio.Connection] = []
        self._turns = asyncio.Semaphore(_CONNECTIONS_PER_LOOP)
        self._closer: AsyncGenerator[None, None] | None = None

    def new_connection(self) -> redis.asyncio.Connection:
        return self._pool.connection_class(**self._pool.connection_kwargs)  # type: ignore[no-any-return]

    async def send(self, packets: Iterable[bytes], count: int) -> list[Any]:
        if self._closer is None:
            self._closer = self._close_with_loop()
            await anext(self._closer)
        async with self._turns:
            connection = self._idle.pop() if self._idle else self.new_connection()
            replies: list[Any] = []
            try:
                is_sound = await self._round_trip(connection, packets, count, replies)
            except CONNECTION_ERRORS as error:
                replies, is_sound = replies + [error] * (count - len(replies)), False
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
            if is_sound:
                self._idle.append(connection)
            else:
                await self._drop(connection)
            return replies

    async def _round_trip(
        self,
        connection: redis.asyncio.Connection,
        packets: Iterable[bytes],
        count: int,
        replies: list[Any],
    ) -> bool:
        is_sound = True
        async with asyncio.timeout(self._timeout) as deadline:
            if not connection.is_connected:
                await connection.connect()  # type: ignore[no-untyped-call]
            await connection.send_packed_command(packets, check_health=False)
            for number in range(count):
                if number:
                    deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)
                try:
                    replies.append(await connection.read_response())
                except ResponseError as error:
                    replies.append(error)
                    is_sound &= not is_not_now(error)
        return is_sound

    async def _drop(self, *others: redis.asyncio.Connection) -> None:
        idle, self._idle = self._idle, []
        for connection in (*others, *idle):
            await connection.disconnect(nowait=True)

    async def _close_with_loop(self) -> AsyncGenerator[None, None]:
        """A loop that ends closes its open generators, and offers no other hook."""
        try:
            yield
        finally:
            await self._drop()
