"""A remote OADA server, over one websocket."""

import asyncio
import contextlib
import contextvars
import itertools
import logging
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from queues.core import limits, strict_json
from queues.core.masking import MASK
from queues.core.services import Server
from queues.oada.errors import OadaError, OadaUnavailable, refusal
from queues.oada.server.messages import Reply

_IN_FLIGHT = 200
_TIMEOUT = 30
_LARGEST_FRAME = 256 * limits.MIB

# At its debug level the library logs every frame, and each frame has the token.
_unheard = logging.Logger("queues.oada.socket", logging.CRITICAL + 1)


class _Frame(msgspec.Struct, rename="camel", gc=False):
    request_id: str | list[str]
    status: int = 0
    headers: dict[str, Any] | None = None
    data: Any = None
    change: list[dict[str, Any]] | None = None


_decode = msgspec.json.Decoder(_Frame).decode


class RemoteServer:
    """For one event loop. It connects when first used, and again after the socket has dropped."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._socket: _Socket | None = None
        self._connecting = asyncio.Lock()

    async def request_many(self, requests: Iterable[Sequence[Any]]) -> list[Reply]:
        """The server may carry them out in any order."""
        socket, left = await self._connected(), iter(requests)
        replies: list[Reply] = []
        while some := list(itertools.islice(left, _IN_FLIGHT)):
            replies += await socket.ask([(socket.new_id(), *request) for request in some])
        return replies

    async def watch(
        self, path: str, rev: int | None = None
    ) -> AsyncGenerator[list[dict[str, Any]], None]:
        socket = await self._connected()
        watch_id = socket.new_id()
        changes = socket.watches[watch_id] = asyncio.Queue()
        try:
            headers = {"x-oada-rev": str(rev)} if rev else None
            (reply,) = await socket.ask([(watch_id, "watch", path, None, headers)])
            if reply.status != 200:
                raise refusal("watch", path, reply.status, reply.data)
            while not isinstance(change := await changes.get(), OadaError):
                yield change
                if change and change[0].get("type") == "delete" and change[0].get("body") is None:
                    return
            raise change
        finally:
            del socket.watches[watch_id]
            with contextlib.suppress(OadaError):
                await socket.send(watch_id, "unwatch", "")

    async def close(self) -> None:
        if self._socket:
            await self._socket.close()

    async def _connected(self) -> "_Socket":
        async with self._connecting:
            if self._socket is None or self._socket.is_closed:
                try:
                    connection = await connect(
                        f"ws{self._server.domain.removeprefix('http')}/",
                        compression=None,
                        max_size=_LARGEST_FRAME,
                        close_timeout=1,
                        logger=_unheard,
                    )
                except (OSError, EOFError, WebSocketException) as error:
                    cause = str(error).rstrip(".") or type(error).__name__
                    message = f"Cannot reach {self._server.domain}: {cause:.200}."
                    raise OadaUnavailable(message) from None
                self._socket = _Socket(self._server, connection)
            return self._socket


class _Socket:
    def __init__(self, server: Server, connection: ClientConnection) -> None:
        self._server, self._connection = server, connection
        self._headers = {
            "authorization": f"Bearer {server.token}",
            "content-type": "application/json",
        }
        self._numbers = itertools.count(1)
        self._asked: dict[str, asyncio.Future[Reply | None]] = {}
        self.watches: dict[str, asyncio.Queue[list[dict[str, Any]] | OadaError]] = {}
        self.is_closed = False
        # Apart from the job that happened to connect first.
        self._reader = asyncio.create_task(self._read(), context=contextvars.Context())

    def new_id(self) -> str:
        return str(next(self._numbers))

    async def ask(self, requests: list[tuple[Any, ...]]) -> list[Reply]:
        loop = asyncio.get_running_loop()
        futures = {request[0]: loop.create_future() for request in requests}
        self._asked.update(futures)
        replies = []
        try:
            async with asyncio.timeout(_TIMEOUT) as timeout:
                for request in requests:
                    await self.send(*request)
                for future in futures.values():
                    if not future.done():
                        timeout.reschedule(loop.time() + _TIMEOUT)
                    if (reply := await future) is None:
                        raise self._dropped()
                    replies.append(reply)
        except TimeoutError:
            self._connection.transport.abort()
            raise OadaUnavailable(
                f"{self._server.domain} gave no answer in {_TIMEOUT} s."
            ) from None
        finally:
            for request_id in futures:
                self._asked.pop(request_id, None)
        return replies

    async def send(
        self,
        request_id: str,
        method: str,
        path: str,
        data: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        all_headers = {**self._headers, **headers} if headers else self._headers
        frame = {"requestId": request_id, "method": method, "path": path, "headers": all_headers}
        if data is not None:
            frame["data"] = data
        if self.is_closed:
            raise self._dropped()
        try:
            await self._connection.send(strict_json.encode(frame), text=True)
        except (OSError, WebSocketException):
            raise self._dropped() from None

    async def close(self) -> None:
        await self._connection.close()
        await self._reader

    async def _read(self) -> None:
        try:
            with contextlib.suppress(OSError, WebSocketException):
                while True:
                    message = await self._connection.recv(decode=False)
                    with contextlib.suppress(ValueError, RecursionError):
                        self._deliver(_decode(message))
        finally:
            self.is_closed = True
            self._connection.transport.abort()
            for future in self._asked.values():
                if not future.done():
                    future.set_result(None)
            for changes in self.watches.values():
                changes.put_nowait(self._dropped())

    def _deliver(self, frame: _Frame) -> None:
        if frame.status >= 400 and isinstance(frame.data, dict):
            message = str(frame.data.get("message", ""))
            frame.data = {"message": message.replace(self._server.token, MASK)}
        ids = [frame.request_id] if isinstance(frame.request_id, str) else frame.request_id
        for request_id in ids:
            if frame.change is not None:
                if changes := self.watches.get(request_id):
                    changes.put_nowait(frame.change)
            elif (future := self._asked.get(request_id)) and not future.done():
                future.set_result(Reply(frame.status, frame.headers or {}, frame.data))
            elif frame.status >= 400 and (changes := self.watches.get(request_id)):
                changes.put_nowait(refusal("watch", "", frame.status, frame.data))

    def _dropped(self) -> OadaUnavailable:
        return OadaUnavailable(f"The connection to {self._server.domain} has dropped.")
