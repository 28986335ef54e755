"""Serving ASGI applications from this process."""

import contextlib
import errno
import socket
from collections.abc import Iterator
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from queues.core.errors import ConfigurationError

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


class WebServer(uvicorn.Server):
    def __init__(self, application: Any, **options: Any) -> None:
        super().__init__(
            uvicorn.Config(
                application,
                lifespan="off",
                http=_Http,
                ws="websockets-sansio",
                log_level="warning",
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=2,
                **{"proxy_headers": False, **options},
            )
        )

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command that runs the server decides when it stops."""
        yield
