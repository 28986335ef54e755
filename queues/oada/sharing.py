"""Clients that a process keeps, and using them from code that is not async."""

import asyncio
import contextvars
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import wait
from typing import Any, Concatenate, ParamSpec, TypeVar

from queues import conf
from queues.core.services import Server
from queues.oada.client import Client

P = ParamSpec("P")
T = TypeVar("T")

_clients: dict[tuple[asyncio.AbstractEventLoop, Server, conf.Settings], Client] = {}


def shared_client(server: Server) -> Client:
    """For the running event loop. It stays connected, so it is not the caller's to close."""
    key = (asyncio.get_running_loop(), server, conf.settings())
    if key not in _clients:
        for old in list(_clients):
            if old[0].is_closed():
                _clients.pop(old, None)
        _clients[key] = Client(server)
    return _clients[key]


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """On a loop that all of the process's threads share."""
    loop = _background_loop(os.getpid())
    future = contextvars.Context().run(asyncio.run_coroutine_threadsafe, coroutine, loop)
    try:
        # In steps, so that a timeout or Ctrl-C gets through to this thread.
        while not future.done():
            wait([future], 0.1)
        return future.result()
    finally:
        future.cancel()


@functools.cache
def _background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """By `pid`, since a forked child has the loop but not its thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="oada", daemon=True).start()
    return loop


def _blocking(
    method: Callable[Concatenate[Client, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        async def on_loop() -> T:
            return await method(shared_client(self.server), *args, **kwargs)

        return run_blocking(on_loop())

    return call


class BlockingClient:
    """`Client`, without `watch`, for a handler that is not async."""

    def __init__(self, server: Server) -> None:
        self.server, self.domain = server, server.domain

    get = _blocking(Client.get)
    exists = _blocking(Client.exists)
    put = _blocking(Client.put)
    post = _blocking(Client.post)
    delete = _blocking(Client.delete)
    ensure = _blocking(Client.ensure)
    request = _blocking(Client.request)
