"""Serving ASGI applications from this process."""

import asyncio
import contextlib
import errno
import os
import socket
from collections.abc import AsyncIterator, Iterator
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState
from websockets.frames import Frame

from queues.core.errors import ConfigurationError
from queues.oada.server.frames import LARGEST_FRAME
from queues.oada.server.sockets import LONGEST_STALL, PING_EXTENSION

_H2C_OFFER = b"\r\nUpgrade: h2c\r\n"


def listen(host: str, port: int, option: str) -> socket.socket:
    """`option` is the command's way to choose another port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        problem = (
            f"Port {port} is already in use" if taken else f"Cannot listen on port {port}: {error}"
        )
        raise ConfigurationError(f"{problem}. Choose another with {option}.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


class _Http(HttpToolsProtocol):
    """Java's HttpClient offers HTTP/2 with each request, and httptools then drops the body."""

    def data_received(self, data: bytes) -> None:
        offer = data.find(_H2C_OFFER)
        is_in_head = offer >= 0 and data.find(b"\r\n\r\n", 0, offer + 2) < 0
        if is_in_head and (not self.cycle or self.cycle.response_complete):
            data = data.replace(_H2C_OFFER, b"\r\n", 1)
        super().data_received(data)


class _WebSocket(WebSocketsSansIOProtocol):
    """Lets the application ping, which ASGI has no message for."""

    async def run_asgi(self) -> None:
        self._pongs: dict[bytes, asyncio.Event] = {}
        self.scope.setdefault("extensions", {})[PING_EXTENSION] = {"ping": self._ping}
        await super().run_asgi()

    async def _ping(self) -> None:
        payload = os.urandom(8)
        self._pongs[payload] = pong = asyncio.Event()
        with contextlib.suppress(InvalidState, RuntimeError):  # closed meanwhile
            self.conn.send_ping(payload)
            self.transport.write(b"".join(self.conn.data_to_send()))
        await pong.wait()

    def handle_pong(self, event: Frame) -> None:
        # A client may answer only the last of several pings.
        pongs = getattr(self, "_pongs", {})
        while bytes(event.data) in pongs:
            pongs.pop(next(iter(pongs))).set()
        super().handle_pong(event)


class WebServer(uvicorn.Server):
    def __init__(self, application: Any, **options: Any) -> None:
        super().__init__(
            uvicorn.Config(
                application,
                lifespan="off",
                http=_Http,
                ws=_WebSocket,
                ws_max_size=LARGEST_FRAME,
                ws_ping_interval=LONGEST_STALL,
                ws_ping_timeout=LONGEST_STALL,
                log_level="warning",
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=2,
                **{"proxy_headers": False, **options},
            )
        )

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        running = asyncio.create_task(self.serve([listener]))
        try:
            yield
        finally:
            self.should_exit = True
            await running

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command that runs the server decides when it stops."""
        yield
