"""The Yerbie port of `up` and `serve`."""

import contextlib
import ipaddress
import socket
from collections.abc import AsyncIterator

from jobsite.web import WebServer, listen, url_of
from queues.core.errors import ConfigurationError
from queues.worker import narration
from queues.yerbie import YerbieApplication

USUAL_PORT = 5865
OPTION = "--yerbie-port"


def listen_if_free(host: str, port: int) -> socket.socket | None:
    """For a port that nobody asked for, which is no reason for a second Jobsite not to start."""
    try:
        return listen(host, port, OPTION)
    except ConfigurationError as error:
        narration.warn(f"Yerbie clients cannot reach this Jobsite. {error}")
        return None


def server_for(listener: socket.socket) -> WebServer:
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    # Clients keep their connections, and do not repeat a POST that meets one just as it closes.
    return WebServer(YerbieApplication(open_on_loopback=is_local), timeout_keep_alive=3600)


@contextlib.asynccontextmanager
async def serving(listener: socket.socket | None) -> AsyncIterator[None]:
    if listener is None:
        yield
        return
    async with server_for(listener).serving(listener):
        narration.say(f"Yerbie: {url_of(listener)} takes jobs from Yerbie's clients.")
        yield
